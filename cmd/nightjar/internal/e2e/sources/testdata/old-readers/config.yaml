model: {default: demo/agent}
providers: {demo: {script: replies.yaml}}
