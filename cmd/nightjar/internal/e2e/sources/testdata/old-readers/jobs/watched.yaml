prompt: Sum this up.
input: {files: ../inbox/*, key: [message_id, id, path, name], watch: [text, title, email]}
