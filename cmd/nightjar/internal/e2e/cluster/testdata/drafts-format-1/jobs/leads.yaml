prompt: Qualify this lead.
input: {files: inbox/*, key: [email], watch: [note]}
result:
  schema: {type: object, properties: {email: {type: string}}, required: [email]}
  table: leads.csv
  send:
    - {channel: out, to: "{{email}}", message: held}
    - {channel: hourly, to: "{{email}}", message: sent}
    - {channel: hourly, to: "{{email}}", message: approved}
    - {channel: refuses, to: "{{email}}", message: failed}
    - {channel: dies, to: "{{email}}", message: unknown}
    - {channel: out, to: "{{email}}", message: rejected}
    - {channel: hangs, to: "{{email}}", message: sending}
