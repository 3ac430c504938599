channels:
  social: {type: file, path: sent/social.jsonl, slots: "0 9 * * mon-fri"}
  newsletter: {type: file, path: sent/newsletter.jsonl}
