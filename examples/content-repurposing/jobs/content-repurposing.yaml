# Turns each new article in work/content-repurposing/inbox into a thread, a LinkedIn post and a newsletter blurb.
# To make it yours, put your own writing in voice.md, and replace the samples in inbox/.
schedule: "0 3 * * *"

prompt: |
  Repurpose this article of ours for three platforms. Our readers manage teams that work in shifts.

  First read voice.md. Match its tone, its sentence length and its words, but take no facts from it.

  Find the article's one most useful idea, and write:
  - thread: 3 to 6 posts for X. The first makes a claim that stands alone, and each of the others makes one point.
  - linkedin: a post in short paragraphs. Its first line must work alone, as the rest is folded away.
    End with a question that a reader can answer from their own work.
  - newsletter: two or three sentences that say what the reader will learn.

  Every figure, name and quotation must be in the article. Do not round a figure, or turn one team's result into a
  general promise. Write plain text, with no hashtags or emoji. If the article has a link, end the thread and the
  blurb with it. In key_quote, copy the sentence that your pieces rest on.

  Save the pieces as thread.md, linkedin.md and newsletter.md, and submit the same texts in that reply.

tools: [read_file, write_file]   # files land in the article's own folder, out/ID/
limits: {turns: 10, timeout: 10m}
budget: {run_tokens: 500000}
# verifier: {enabled: true}      # a second model checks each turn against work/content-repurposing/VERIFIER.md

input:
  files: inbox/*
  # feeds: ["https://blog.example.com/feed.xml"]
  key: [id, link, path]          # a feed entry's id or link; a document's path
  watch: [text]                  # an edited article is done again, and its old drafts expire
  max: 10

result:
  table: posts.csv
  grounded: [key_quote, link]
  traced: [thread, linkedin, newsletter]   # a figure or link that no source has goes back to the model once
  schema:                        # a piece that is too long goes back to the model
    type: object
    additionalProperties: false
    required: [title, link, key_quote, thread, linkedin, newsletter]
    properties:
      title: {type: string, minLength: 1, maxLength: 150}
      link: {type: string, description: Empty if the article has none.}
      key_quote: {type: string, minLength: 20, description: Word for word from the article.}
      thread: {type: array, minItems: 3, maxItems: 6, items: {type: string, minLength: 1, maxLength: 280}}
      linkedin: {type: string, minLength: 1, maxLength: 3000}
      newsletter: {type: string, minLength: 1, maxLength: 600}
  send:
    - channel: social
      subject: "Thread: {{title}}"
      data: {platform: x, posts: "{{thread}}"}   # a list, so that a post may have paragraphs
    - channel: social
      subject: "LinkedIn: {{title}}"
      message: "{{linkedin}}"
      data: {platform: linkedin}
    - channel: newsletter
      subject: "{{title}}"
      message: "{{newsletter}}"
