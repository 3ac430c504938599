prompt: Sum this up.
input: {files: ../inbox/*}
