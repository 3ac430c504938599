model: {default: demo/agent}
providers: {demo: {script: replies.yaml}}
outbox: {expire: 36500d}
channels:
  out: {type: file, path: sent.jsonl}
  hourly: {type: file, path: sent.jsonl, rate: 1/h}
  refuses: {type: file, path: sent.jsonl, allow_to: [elsewhere.example]}
  dies: {type: command, command: "kill -9 $$"}
  hangs: {type: command, command: "touch hanging; sleep 60"}
