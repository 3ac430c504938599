prompt: Sum this up.
input: {files: ../inbox/*.eml, key: [reply_address], watch: [text]}
