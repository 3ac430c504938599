openapi: 3.1.0
info:
  title: Nightjar
  version: "1"
  description: >-
    All that the dashboard does. A list is a JSON array; when more follows, the Link header names the next page.
    An id may be cut to a start that no other id has. Records may gain fields.
security: [{operator: []}]

paths:
  /healthz:
    get:
      operationId: health
      summary: Answers while the daemon runs
      security: []
      responses:
        "200": {description: The word ok, content: {text/plain: {}}}
  /metrics:
    get:
      operationId: metrics
      summary: "Each job's numbers, for Prometheus"
      responses:
        "200": {description: The text format, content: {text/plain: {}}}
        default: &error {$ref: "#/components/responses/Error"}
  /api/v1/openapi.json:
    get:
      operationId: describe
      summary: This document
      security: &reviewers [{operator: []}, {reviewer: []}]
      responses:
        "200": {description: OpenAPI 3.1, content: {application/json: {schema: {type: object}}}}
        default: *error
  /api/v1/session:
    get:
      operationId: getSession
      summary: Whose token or cookie this is
      security: *reviewers
      responses:
        "200":
          description: The caller
          content:
            application/json:
              schema:
                type: object
                properties:
                  name: {type: string}
                  role: {type: string, enum: [operator, reviewer]}
                  jobs: {type: array, description: "A reviewer's", items: {type: string}}
        default: *error
    post:
      operationId: signIn
      summary: Trade the token for a cookie that stands for it for 14 days
      security: *reviewers
      responses: &nothing
        "204": {description: The Set-Cookie header has the answer}
        default: *error
    delete:
      operationId: signOut
      summary: Have the browser drop the cookie
      security: *reviewers
      responses: *nothing
  /api/v1/events:
    get:
      operationId: watch
      summary: Stream what is recorded from now on
      security: *reviewers
      description: >-
        The events are run (a Run that is new or has changed), outbox (DraftCounts) and finding (a Finding). With the
        parameter run, step (a Step) takes the place of finding, from the run's first step, and Last-Event-ID resumes.
        A reviewer gets only outbox, with the counts of their own jobs.
      parameters:
        - &run {name: run, in: query, description: A run's id, schema: {type: string}}
        - &item {name: item, in: query, description: An item's key, schema: {type: string}}
        - &after {name: after, in: query, description: "The last record seen: its id, name, key or seq", schema: {type: string}}
      responses:
        "200": {description: Server-sent events, content: {text/event-stream: {}}}
        default: *error
  /api/v1/report:
    get:
      operationId: getReport
      summary: "The morning report, of the last 24 hours unless since is given"
      parameters:
        - &since {name: since, in: query, description: "A duration such as 24h or 7d, or an RFC 3339 time", schema: {type: string}}
        - {name: format, in: query, schema: {type: string, enum: [json, text, markdown], default: json}}
      responses:
        "200":
          description: The report
          content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}, text/plain: {}, text/markdown: {}}
        default: *error
  /api/v1/night:
    get:
      operationId: getNight
      summary: "The report, with a timeline and the cost of the last 14 days"
      parameters: [*since]
      responses:
        "200": {description: The night, content: {application/json: {schema: {$ref: "#/components/schemas/Night"}}}}
        default: *error
  /api/v1/findings:
    get:
      operationId: listFindings
      summary: "Accepted findings, newest first"
      parameters:
        - &job {name: job, in: query, schema: {type: string}}
        - *run
        - {name: verifier, in: query, schema: {type: string}}
        - {name: severity, in: query, explode: false, schema: {type: array, items: {$ref: "#/components/schemas/Severity"}}}
        - *since
        - {name: all, in: query, description: "Also dropped findings, and reviews that found nothing or failed", schema: {type: boolean}}
        - *after
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
      responses:
        "200":
          description: A page
          headers: &paged {Link: {description: 'The next page, as rel="next"', schema: {type: string}}}
          content: {application/json: {schema: &findings {type: array, items: {$ref: "#/components/schemas/Finding"}}}}
        default: *error

  /api/v1/runs:
    get:
      operationId: listRuns
      summary: "Runs, newest first; queued ones only when asked for"
      parameters:
        - *job
        - {name: status, in: query, explode: false, schema: {type: array, items: &runStatus {$ref: "#/components/schemas/RunStatus"}}}
        - *since
        - *after
        - *limit
      responses:
        "200": {description: A page, headers: *paged, content: {application/json: {schema: {type: array, items: &aRun {$ref: "#/components/schemas/Run"}}}}}
        default: *error
  /api/v1/runs/open:
    get:
      operationId: listOpenRuns
      summary: "Runs that are running or queued, oldest first"
      parameters: [*job]
      responses:
        "200": {description: All of them, content: {application/json: {schema: {type: array, items: *aRun}}}}
        default: *error
  /api/v1/runs/{id}:
    parameters: &id [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getRun
      summary: One run
      responses:
        "200": &theRun {description: The run as it stands, content: {application/json: {schema: *aRun}}}
        default: *error
  /api/v1/runs/{id}/steps:
    parameters: *id
    get:
      operationId: listSteps
      summary: "A run's transcript, oldest step first"
      parameters: [*item, *after, *limit]
      responses:
        "200": {description: A page, headers: *paged, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Step"}}}}}
        default: *error
  /api/v1/runs/{id}/cancel:
    parameters: *id
    post:
      operationId: cancelRun
      summary: Stop a run at once
      responses: &runAccepted {"202": *theRun, default: *error}
  /api/v1/runs/{id}/diff:
    parameters: *id
    get:
      operationId: diffRun
      summary: What a run's agent changed in its workdir
      parameters: [{name: path, in: query, description: "A file, which then comes with its patch, or a folder", schema: {type: string}}]
      responses:
        "200":
          description: The first 1,000 changes
          content:
            application/json:
              schema:
                type: object
                properties:
                  workdir: {type: string}
                  total: {type: integer}
                  no_undo: {type: string, description: "Why the changes, or some of them, are not recorded"}
                  files:
                    type: array
                    items:
                      type: object
                      properties:
                        path: {type: string}
                        change: &change {type: string, enum: [added, changed, deleted]}
                        kind: &fileKind {type: string, enum: [file, folder, link, special]}
                        emptied: {type: boolean}
                        old_size: {type: integer}
                        new_size: {type: integer}
                        patch: {type: string, description: "A unified diff, for text of up to 256 KiB"}
        default: *error
  /api/v1/runs/{id}/undo:
    parameters: *id
    post:
      operationId: undoRun
      summary: Put files back as they were before a run
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                paths: {type: array, items: {type: string}, description: Files or folders; none means all}
                force: {type: boolean, description: Also overwrite later changes}
      responses:
        "200":
          description: What became of each change
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    path: {type: string}
                    change: *change
                    kind: *fileKind
                    emptied: {type: boolean}
                    old_size: {type: integer}
                    new_size: {type: integer}
                    outcome: {type: string, enum: [restored, already, left]}
                    reason: {type: string, description: Why it was left}
                    later: {type: boolean, description: "It was left for a later change, which force overwrites"}
                    undo: {type: string, description: "The run that this undo is recorded as, and which can be undone in turn"}
        default: *error

  /api/v1/jobs:
    get:
      operationId: listJobs
      summary: "Jobs by name, broken ones too"
      parameters: [*after, *limit]
      responses:
        "200": {description: A page, headers: *paged, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Job"}}}}}
        default: *error
  /api/v1/jobs/{name}:
    parameters: &name [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getJob
      summary: "One job, with its coming times and its verifier"
      responses: &theJob
        "200": {description: The job as it stands, content: {application/json: {schema: {$ref: "#/components/schemas/JobDetail"}}}}
        default: *error
  /api/v1/jobs/{name}/trigger:
    parameters: *name
    post:
      operationId: triggerJob
      summary: "Start a run now, under the job's overlap policy"
      responses: *runAccepted
  /api/v1/jobs/{name}/pause:
    parameters: *name
    post: {operationId: pauseJob, summary: Keep the job's slots from running, responses: *theJob}
  /api/v1/jobs/{name}/resume:
    parameters: *name
    post: {operationId: resumeJob, summary: Let the job's slots run again, responses: *theJob}
  /api/v1/jobs/{name}/verifier:
    parameters: *name
    put:
      operationId: setVerifier
      summary: Override the job's verifier from its next run on
      requestBody: {content: {application/json: {schema: &override {$ref: "#/components/schemas/Override"}}}}
      responses: *theJob
    patch:
      operationId: changeVerifier
      summary: "Change the given parts of the override, and keep the rest"
      requestBody: {content: {application/json: {schema: *override}}}
      responses: *theJob
  /api/v1/jobs/{name}/files:
    parameters: *name
    post:
      operationId: uploadFile
      summary: "Add a file to the job's input, for its next run"
      parameters:
        - {name: name, in: query, required: true, description: "The file's name. One that is taken gets a number", schema: {type: string}}
        - {name: preview, in: query, description: Read the file and save nothing, schema: {type: boolean}}
      requestBody: {required: true, description: "The file, of up to 32 MiB", content: {application/octet-stream: {}}}
      responses:
        "200": {description: What it holds, content: &upload {application/json: {schema: {$ref: "#/components/schemas/Upload"}}}}
        "201": {description: It was saved, content: *upload}
        default: *error
  /api/v1/jobs/{name}/stats:
    parameters: *name
    get:
      operationId: getStats
      summary: "How each version of the job has fared, oldest first"
      parameters: [*since]
      responses:
        "200": {description: All of them, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/VersionStats"}}}}}
        default: *error
  /api/v1/jobs/{name}/lessons:
    parameters: *name
    get:
      operationId: listLessons
      summary: "What the job was told to remember, oldest first"
      responses:
        "200": {description: All of them, content: {application/json: {schema: {type: array, items: &aLesson {$ref: "#/components/schemas/Lesson"}}}}}
        default: *error
    post:
      operationId: addLesson
      summary: "Have a text join the job's prompt from its next run on"
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [text], properties: {text: {type: string, maxLength: 500}}}}}}
      responses: &theLesson
        "200": {description: The lesson, content: {application/json: {schema: *aLesson}}}
        default: *error
  /api/v1/jobs/{name}/lessons/{id}:
    parameters:
      - {name: name, in: path, required: true, schema: {type: string}}
      - {name: id, in: path, required: true, schema: {type: string}}
    delete: {operationId: removeLesson, summary: Drop a lesson from the job's next run on, responses: *theLesson}
  /api/v1/jobs/{name}/replay:
    parameters: *name
    post:
      operationId: replayJob
      summary: "Put past items through the job again. It answers when all are done, and hanging up cancels it"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                last: {type: integer, minimum: 1, maximum: 10000, default: 20}
                only: {type: string, enum: [approved, edited, rejected]}
                model: {type: string}
      responses:
        "200": {description: Old answers beside new ones, content: {application/json: {schema: {$ref: "#/components/schemas/Replay"}}}}
        default: *error
  /api/v1/jobs/{name}/items:
    parameters: *name
    get:
      operationId: listItems
      summary: "A batch job's items, oldest first"
      security: *reviewers
      parameters:
        - {name: status, in: query, explode: false, schema: {type: array, items: &itemStatus {$ref: "#/components/schemas/ItemStatus"}}}
        - &search {name: search, in: query, description: "Text that one of its values has, in any case", schema: {type: string}}
        - {name: run, in: query, description: The id of the run that last had it, schema: {type: string}}
        - *after
        - *limit
      responses:
        "200": {description: A page, headers: *paged, content: {application/json: {schema: {type: array, items: &anItem {$ref: "#/components/schemas/Item"}}}}}
        default: *error
    post:
      operationId: addItem
      summary: "Add one item, such as a lead from a web form, for the job's next run"
      security: [{operator: []}, {intake: []}]
      parameters:
        - {name: token, in: query, description: "The intake token, for a tool that can set no header. No other counts here", schema: {type: string}}
      requestBody:
        required: true
        description: The item's fields; at most 200, in 64 KiB
        content:
          application/json: &fields {schema: {type: object, additionalProperties: true}}
          application/x-www-form-urlencoded: *fields
          multipart/form-data: *fields
      responses:
        "202":
          description: The item is in the ledger
          content:
            application/json:
              schema:
                type: object
                properties:
                  key: &string {type: string}
                  fresh: {type: boolean, description: False if it brings no new work}
        default: *error
  /api/v1/jobs/{name}/items/retry:
    parameters: *name
    post:
      operationId: retryItems
      summary: "Give fresh attempts to one failed or skipped item, or with no key to all failed ones"
      security: *reviewers
      requestBody: {content: {application/json: {schema: {type: object, properties: {key: *string}}}}}
      responses: &changed
        "200": {description: How many items changed, content: {application/json: {schema: {type: object, properties: {changed: &integer {type: integer}}}}}}
        default: *error
  /api/v1/jobs/{name}/items/skip:
    parameters: *name
    post:
      operationId: skipItem
      summary: Set aside one item that is not done
      security: *reviewers
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [key], properties: {key: *string}}}}}
      responses: *changed
  /api/v1/jobs/{name}/items/redo:
    parameters: *name
    post:
      operationId: redoItem
      summary: "Have an item done again, with a note for the model"
      security: *reviewers
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [key], properties: {key: *string, note: *string}}}}}
      responses:
        "200": {description: The item as it stands, content: {application/json: {schema: *anItem}}}
        default: *error
  /api/v1/jobs/{name}/items/history:
    parameters: *name
    get:
      operationId: getContactHistory
      summary: "What an item's contact wrote, and the drafts for them, each oldest first"
      security: *reviewers
      parameters: [{name: key, in: query, required: true, schema: *string}]
      responses:
        "200": {description: Both sides, content: {application/json: {schema: {$ref: "#/components/schemas/ContactHistory"}}}}
        default: *error

  /api/v1/outbox:
    get:
      operationId: listDrafts
      summary: "Drafts that are not sent, rejected or expired, oldest first"
      security: *reviewers
      parameters:
        - *job
        - *run
        - &channel {name: channel, in: query, schema: *string}
        - &statuses {name: status, in: query, explode: false, schema: {type: array, items: &draftStatus {$ref: "#/components/schemas/DraftStatus"}}}
        - &all {name: all, in: query, description: Whatever their status, schema: {type: boolean}}
        - {name: id, in: query, explode: false, description: "Whole ids, whatever their status", schema: {type: array, items: *string}}
        - {name: expand, in: query, description: With source and findings, schema: {type: boolean}}
        - *after
        - *limit
      responses:
        "200": {description: A page, headers: *paged, content: &drafts {application/json: {schema: {type: array, items: &aDraft {$ref: "#/components/schemas/Draft"}}}}}
        default: *error
  /api/v1/outbox/cards:
    get:
      operationId: listCards
      summary: "Drafts grouped by item, the doubtful ones first"
      security: *reviewers
      parameters: [*job, *run, *channel, *statuses, *all, *search, *after, *limit]
      responses:
        "200": {description: A page, headers: *paged, content: {application/json: {schema: {$ref: "#/components/schemas/Cards"}}}}
        default: *error
  /api/v1/outbox/cards/held:
    get:
      operationId: listHeldOnCards
      summary: "The held drafts of all such cards, as far as a decision on them all needs them"
      security: *reviewers
      parameters: [*job, *run, *channel, *statuses, *all, *search]
      responses:
        "200": {description: All of them, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/DraftSummary"}}}}}
        default: *error
  /api/v1/outbox/{id}:
    parameters: *id
    get:
      operationId: getDraft
      summary: "One draft, with its source and findings"
      security: *reviewers
      responses: &theDraft
        "200": {description: The draft as it stands, content: {application/json: {schema: *aDraft}}}
        default: *error
    patch:
      operationId: editDraft
      summary: "Change the given fields of a held or failed draft, which is then held"
      security: *reviewers
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                digest: &digest {type: string, description: "As it was shown. If the draft has changed since, the answer is 409"}
                to: *string
                subject: *string
                message: *string
                data: &json {description: Any JSON}
      responses: *theDraft
  /api/v1/outbox/{id}/approve:
    parameters: *id
    post:
      operationId: approveDraft
      summary: "Let a held draft go"
      security: *reviewers
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                digest: *digest
                reason: &reason {type: string, description: "It joins the history"}
                at: &at {type: string, format: date-time, description: It leaves no earlier}
                delay: &delay {type: string, description: "A duration such as 10s, for which it waits and can be held again"}
      responses: *theDraft
  /api/v1/outbox/{id}/reject:
    parameters: *id
    post:
      operationId: rejectDraft
      summary: "End a waiting draft without sending"
      security: *reviewers
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                digest: *digest
                reason: *reason
                redraft: &redraft {type: boolean, description: "Have its item done again, with the reason as a note for the model"}
                remember: &remember {type: boolean, description: "Keep the reason as a lesson for the job. For the operator alone"}
      responses: *theDraft
  /api/v1/outbox/{id}/retry:
    parameters: *id
    post:
      operationId: retryDraft
      summary: "Send a failed or unknown draft again"
      security: *reviewers
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                digest: *digest
                reason: *reason
                at: *at
                delay: *delay
      responses: *theDraft
  /api/v1/outbox/{id}/hold:
    parameters: *id
    post:
      operationId: holdDraft
      summary: "Take an approved, rejected or expired draft back to held"
      security: *reviewers
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                digest: *digest
                reason: *reason
      responses: *theDraft
  /api/v1/outbox/{id}/arrived:
    parameters: *id
    post:
      operationId: markArrivedDraft
      summary: "Record that an unknown draft did arrive"
      security: *reviewers
      requestBody:
        content:
          application/json:
            schema:
              type: object
              properties:
                digest: *digest
                reason: *reason
      responses: *theDraft
  /api/v1/outbox/approve:
    post:
      operationId: approveDrafts
      summary: "Let all these held drafts go, or with an error none"
      security: *reviewers
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [drafts]
              properties:
                drafts: &named {type: array, minItems: 1, maxItems: 1000, items: {type: object, required: [id], properties: {id: *string, digest: *digest}}}
                reason: *reason
                at: *at
                delay: *delay
      responses: &theDrafts
        "200": {description: The drafts in the order given, content: *drafts}
        default: *error
  /api/v1/outbox/reject:
    post:
      operationId: rejectDrafts
      summary: "End all these waiting drafts without sending, or with an error none"
      security: *reviewers
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [drafts]
              properties:
                drafts: *named
                reason: *reason
                redraft: *redraft
                remember: *remember
      responses: *theDrafts
  /api/v1/outbox/retry:
    post:
      operationId: retryDrafts
      summary: "Send all these failed or unknown drafts again, or with an error none"
      security: *reviewers
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [drafts]
              properties:
                drafts: *named
                reason: *reason
                at: *at
                delay: *delay
      responses: *theDrafts
  /api/v1/outbox/hold:
    post:
      operationId: holdDrafts
      summary: "Take all these approved, rejected or expired drafts back to held, or with an error none"
      security: *reviewers
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [drafts]
              properties:
                drafts: *named
                reason: *reason
      responses: *theDrafts
  /api/v1/outbox/arrived:
    post:
      operationId: markArrivedDrafts
      summary: "Record that all these unknown drafts did arrive, or with an error none"
      security: *reviewers
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [drafts]
              properties:
                drafts: *named
                reason: *reason
      responses: *theDrafts

  /api/v1/outbox/channels:
    get:
      operationId: listChannels
      summary: "When each channel sends, and which are paused"
      security: *reviewers
      responses: &theChannels
        "200": {description: The channels as they stand, content: {application/json: {schema: {$ref: "#/components/schemas/Channels"}}}}
        default: *error
  /api/v1/outbox/pause:
    post:
      operationId: pauseSending
      summary: "Let nothing leave through one channel, or all"
      requestBody: &oneOrAll
        required: true
        content: {application/json: {schema: {type: object, properties: {channel: *string, all: {type: boolean}}}}}
      responses: *theChannels
  /api/v1/outbox/resume:
    post: {operationId: resumeSending, summary: "Let one channel send again, or all", requestBody: *oneOrAll, responses: *theChannels}
  /api/v1/suppressions:
    get:
      operationId: listSuppressions
      summary: The addresses and domains that are never written to
      parameters: [*after, *limit]
      responses:
        "200": {description: A page, headers: *paged, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Suppression"}}}}}
        default: *error
    post:
      operationId: suppress
      summary: "Add an address or a domain, and reject the drafts that wait for it"
      requestBody: {required: true, content: {application/json: {schema: {type: object, required: [address], properties: {address: *string, reason: *string}}}}}
      responses:
        "200": {description: The entry and how many drafts it rejected, content: {application/json: {schema: {type: object, properties: {address: *string, rejected: *integer}}}}}
        default: *error
    delete:
      operationId: unsuppress
      summary: Take an entry off the list
      parameters: [{name: address, in: query, required: true, schema: *string}]
      responses:
        "204": {description: It is gone}
        default: *error

components:
  securitySchemes:
    operator: {type: http, scheme: bearer, description: The variable that server.token_env names}
    intake: {type: http, scheme: bearer, description: The variable that server.intake_token_env names}
    reviewer: {type: http, scheme: bearer, description: "The variable that a reviewer's token_env names. It is good for their jobs alone"}
  responses:
    Error:
      description: The cause and the repair
      content: {application/json: {schema: {type: object, required: [error], properties: {error: *string}}}}
  schemas:
    RunStatus: {type: string, enum: [queued, running, ok, skipped, blocked, flagged, partial, failed, timeout, over_budget, interrupted, canceled]}
    ItemStatus: {type: string, enum: [pending, done, failed, skipped]}
    DraftStatus: {type: string, enum: [held, approved, sending, sent, failed, unknown, rejected, expired]}
    Severity: {type: string, enum: [none, note, caution, blocker]}
    DraftCounts: {type: object, properties: {held: *integer, approved: *integer, sending: *integer, failed: *integer, unknown: *integer}}
    Usage:
      type: object
      properties:
        input_tokens: *integer
        output_tokens: *integer
        usd: {type: [number, "null"], description: Null when a model had no price}
    Run:
      type: object
      properties:
        id: *string
        job: *string
        trigger: *string
        status: *runStatus
        reason: *string
        scheduled_at: &maybeTime {type: [string, "null"], format: date-time}
        started_at: *maybeTime
        ended_at: *maybeTime
        output: *string
        denied: *integer
        drafts: *integer
        verified: &boolean {type: boolean}
        usage: &usage {$ref: "#/components/schemas/Usage"}
        items: {type: object, properties: {done: *integer, failed: *integer, duplicate: *integer, pending: *integer, skipped: *integer}}
        attempt: *integer
        not_before: {type: string, format: date-time, description: "Only in runs/open: when a queued retry is due"}
        missed: {type: integer, description: The slots that a skipped run stands for}
        version: {type: string, description: "A hash of what decides the job's answers"}
    Step:
      type: object
      properties:
        seq: *integer
        run: *string
        item: *string
        ts: &time {type: string, format: date-time}
        kind: {type: string, description: "script, user, assistant, tool, gate, hook, check, draft, finding, review, note or undo"}
        text: *string
        data: *json
    Finding:
      type: object
      properties:
        seq: *integer
        ts: *time
        job: *string
        run: *string
        item: *string
        verifier: *string
        severity: {$ref: "#/components/schemas/Severity"}
        finding: *string
        evidence: *string
        reasoning: *string
        accepted: *boolean
        turn: *integer
        model: *string
        reason: {type: string, description: Why it was dropped}
        rule: *string
        phase: {type: boolean, description: It is about a call that had not run yet}
        excerpt: *string
        attempts: *integer
        usage: {type: object}
        error: {type: string, description: Why the review failed}
        empty: *boolean
    Item:
      type: object
      properties:
        id: *string
        job: *string
        key: *string
        source: *string
        status: *itemStatus
        reason: *string
        run: *string
        result: *json
        fields: {type: [object, "null"], additionalProperties: *string}
        attempts: *integer
        parked: *boolean
        contact: {type: string, description: Whose history it shares}
    Draft:
      type: object
      properties:
        id: *string
        job: *string
        run: *string
        item: *string
        channel: *string
        to: *string
        subject: *string
        message: *string
        data: *json
        status: *draftStatus
        kind: {type: string, enum: [message, call, delivery, alert]}
        reason: *string
        finding: {type: string, description: What the verifier left unresolved}
        in_reply_to: *string
        attempts: *integer
        created_at: *time
        expires_at: *time
        untraced:
          type: [array, "null"]
          description: The figures, links and addresses in its text that occur in nothing that the model was given
          items: *string
        history:
          type: [array, "null"]
          description: Each change of the draft, oldest first
          items:
            type: object
            properties:
              at: *time
              action: *string
              by: {type: string, description: "A reviewer, operator, a user of the machine, or nightjar"}
              note: *string
              before: {type: object, description: What an edit replaced, properties: {to: *string, subject: *string, message: *string, data: *json}}
        send_at: {type: [string, "null"], format: date-time, description: When an approved draft is expected to leave}
        replied_at: *time
        references: {type: array, description: The Message-IDs of the mails before it, items: *string}
        replaces: {type: string, description: A draft's id}
        replaced_by: *string
        reminder: {type: integer, description: "1 for the first reminder of a message, and so on"}
        sent_at: {type: [string, "null"], format: date-time, description: When the receiver took it}
        receipt: {type: string, description: "The receiver's answer, cut short"}
        digest: {type: string, description: Identifies the content}
        source: *anItem
        source_now: {$ref: "#/components/schemas/Item", description: "The item, if it has changed since source, which is as the draft was written"}
        replaced:
          type: object
          description: The draft that it replaces
          properties: {to: *string, subject: *string, message: *string, data: *json, reason: *string}
        findings: *findings
    DraftSummary:
      type: object
      properties:
        id: *string
        digest: *string
        channel: *string
        to: *string
        reason: *string
        finding: *string
        untraced: {type: [array, "null"], items: *string}
    Cards:
      type: object
      properties:
        cards: {type: array, items: {type: object, properties: {key: *string, drafts: {type: array, items: *aDraft}}}}
        total: {type: integer, description: The cards of all pages}
        drafts: {type: integer, description: The drafts on them}
        held: {type: integer, description: Those that are held}
    ContactHistory:
      type: object
      properties:
        messages:
          type: array
          items:
            type: object
            properties: {key: *string, source: *string, fields: {type: object, additionalProperties: *string}, received_at: *maybeTime}
        drafts: {type: array, items: *aDraft}
    Channels:
      type: object
      properties:
        paused: {type: boolean, description: "All are paused, except for alerts and reports"}
        channels:
          type: array
          items: {type: object, properties: {name: *string, type: *string, paused: *boolean, window: *string, slots: *string, timezone: *string}}
    Suppression:
      type: object
      properties: {address: *string, reason: *string, by: *string, job: *string, at: *time}
    Upload:
      type: object
      properties:
        path: {type: string, description: In the job's workdir}
        format: *string
        count: {type: integer, description: Its items}
        warnings: {type: array, items: *string}
        fields: {type: array, items: *string}
        items: {type: array, description: The fields of the first ten, items: {type: object, additionalProperties: *string}}
    Job:
      type: object
      properties: &jobFields
        name: *string
        schedule: *string
        schedule_words: *string
        timezone: *string
        enabled: *boolean
        paused: *boolean
        next: *maybeTime
        last_run: {anyOf: [*aRun, {type: "null"}]}
        error: {type: string, description: What is wrong with its file}
        warnings: &strings {type: array, items: *string}
    JobDetail:
      type: object
      properties:
        <<: *jobFields
        file: *string
        prompt: *string
        script: *string
        model: *string
        batch: *boolean
        takes_files: {type: boolean, description: A file can be uploaded to it}
        after: *strings
        coming: {type: array, items: *time}
        verifier:
          type: [object, "null"]
          description: As it is in force; null for a job with no agent
          properties: {enabled: *boolean, model: *string, override: *override, models: *strings}
    Override:
      type: object
      description: What is null, empty or left out is as the job's file says
      properties: {enabled: {type: [boolean, "null"]}, model: *string}
    Line:
      type: object
      properties:
        job: *string
        runs: *integer
        statuses: {type: object, additionalProperties: *integer}
        items: {type: object, properties: {done: *integer, failed: *integer, parked: *integer}}
        usage: *usage
        missed: *integer
        denied: *integer
        drafts: {$ref: "#/components/schemas/DraftCounts"}
        paused: *boolean
    Entry:
      type: object
      description: One thing that needs a person
      properties:
        kind: *string
        job: *string
        count: *integer
        summary: *string
        run: *string
        reason: *string
        denied:
          type: array
          items:
            type: object
            properties:
              command: *string
              rule: *string
              allow: *string
              file: *string
              item: {type: string, description: The key of the item whose conversation made the call}
              warning: {type: string, description: Why to think twice before adding the allow line}
        command: {type: string, description: What to type next}
    Report:
      type: object
      properties: &reportFields
        since: *time
        until: *time
        attention: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        jobs: {type: array, items: &line {$ref: "#/components/schemas/Line"}}
        total: *line
    Night:
      type: object
      properties:
        <<: *reportFields
        columns: {type: integer, description: The equal parts that the timeline cuts the span into}
        timeline:
          type: object
          description: By job
          additionalProperties: {type: array, items: {type: object, properties: {column: *integer, status: *runStatus, runs: *integer, run: *string}}}
        days: {type: array, items: {type: object, properties: {day: {type: string, format: date}, tokens: *integer, usd: {type: number}}}}
    Lesson:
      type: object
      properties: {id: *string, text: *string, by: *string, at: *time}
    VersionStats:
      type: object
      properties:
        version: {type: string, description: Empty for runs from before versions were recorded}
        current: *boolean
        first_at: *time
        last_at: *time
        items: *integer
        drafts: {type: integer, description: The sum of the next five}
        approved: {type: integer, description: As they were written}
        edited: *integer
        rejected: *integer
        waiting: *integer
        unreviewed: *integer
        sent: *integer
        replies: *integer
        reasons: {type: array, items: {type: object, properties: {text: *string, count: *integer}}}
        decision_seconds: &maybeNumber {type: [number, "null"]}
        usage: *usage
        usd_per_item: *maybeNumber
        usd_per_accepted: *maybeNumber
    Replay:
      type: object
      properties:
        run: {description: Null if there was no item to replay, oneOf: [*aRun, {type: "null"}]}
        summary:
          type: object
          properties:
            items: *integer
            changed: *integer
            failed: *integer
            untraced: *integer
            approved: *integer
            approved_changed: *integer
            edited: *integer
            edited_toward: *integer
            edited_away: *integer
            rejected: *integer
            still_rejected: *strings
        items:
          type: array
          items:
            type: object
            properties:
              key: *string
              old: *json
              new: *json
              changed: *strings
              verdict: &verdict {type: string, enum: [approved, edited, rejected, ""]}
              note: *string
              status: *runStatus
              reason: *string
              same: *boolean
              diffs: {type: object, additionalProperties: *string}
              drafts:
                type: array
                items:
                  type: object
                  properties:
                    channel: *string
                    change: {type: string, enum: [same, changed, added, dropped]}
                    verdict: *verdict
                    diff: *string
                    edit: *string
                    moved: {type: string, enum: [toward, away, level]}
              untraced: *strings
              usage: *usage
