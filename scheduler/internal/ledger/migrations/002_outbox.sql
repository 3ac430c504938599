-- When a draft may leave (send_at) is apart from when a failed try is repeated (retry_at).
ALTER TABLE drafts RENAME COLUMN next_at TO retry_at;
ALTER TABLE drafts ADD COLUMN send_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE drafts ADD COLUMN due_at BIGINT NOT NULL DEFAULT 0;    -- the later of the two
ALTER TABLE drafts ADD COLUMN queue BIGINT NOT NULL DEFAULT 0;     -- which of its channel's queues it waits in
ALTER TABLE drafts ADD COLUMN doubtful BIGINT NOT NULL DEFAULT 0;  -- some try may have arrived
ALTER TABLE drafts ADD COLUMN sent_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE drafts ADD COLUMN receipt TEXT NOT NULL DEFAULT '';    -- the receiver's answer, cut short
ALTER TABLE drafts ADD COLUMN untraced TEXT NOT NULL DEFAULT '[]'; -- JSON: its figures that have no source
ALTER TABLE drafts ADD COLUMN thread TEXT NOT NULL DEFAULT '[]';   -- JSON: the ids of the mails before it
ALTER TABLE drafts ADD COLUMN entry BIGINT NOT NULL DEFAULT 0;     -- the entry of result.send that made it, from 1
ALTER TABLE drafts ADD COLUMN replaces TEXT NOT NULL DEFAULT '';
ALTER TABLE drafts ADD COLUMN replaced_by TEXT NOT NULL DEFAULT '';
-- How its item and its contact stood when it was approved, or else written.
ALTER TABLE drafts ADD COLUMN item_revision BIGINT NOT NULL DEFAULT 0;
ALTER TABLE drafts ADD COLUMN contact_revision BIGINT NOT NULL DEFAULT 0;
ALTER TABLE drafts ADD COLUMN reminder BIGINT NOT NULL DEFAULT 0;     -- 1 for the first reminder, and so on
ALTER TABLE drafts ADD COLUMN remind_after BIGINT NOT NULL DEFAULT 0; -- nanoseconds
ALTER TABLE drafts ADD COLUMN remind_at BIGINT NOT NULL DEFAULT 0;    -- set from its sending until a reminder or a reply
ALTER TABLE drafts ADD COLUMN replied_at BIGINT NOT NULL DEFAULT 0;
UPDATE drafts SET due_at = retry_at,
    queue = CASE WHEN kind = 'alert' OR job = '' THEN 2 WHEN attempts > 0 THEN 1 ELSE 0 END,
    doubtful = CASE WHEN status = 'unknown' THEN 1 ELSE 0 END,
    sent_at = CASE WHEN status = 'sent' THEN tried_at ELSE 0 END,
    item_revision = CASE WHEN item <> '' THEN 1 ELSE 0 END;
DROP INDEX drafts_status;
CREATE INDEX drafts_status ON drafts (status, channel, queue, due_at, seq);
CREATE INDEX drafts_expiry ON drafts (expires_at) WHERE status || '' = 'held'; -- as its query says, to keep off drafts_status
-- Sent drafts stay for ever, so neither a list of the outbox nor pruning may read them.
CREATE INDEX drafts_open ON drafts (seq, job, status, expires_at) WHERE status NOT IN ('sent', 'rejected', 'expired');
CREATE INDEX drafts_prunable ON drafts (created_at) WHERE status || '' IN ('rejected', 'expired') OR status || '' = 'sent' AND item = '';
CREATE INDEX drafts_remind ON drafts (job, remind_at) WHERE remind_at > 0;

-- Each change of a draft: who made it, when and why.
CREATE TABLE draft_events (
    seq      SERIAL,
    draft    TEXT NOT NULL,
    channel  TEXT NOT NULL,
    at       BIGINT NOT NULL,
    action   TEXT NOT NULL,
    actor    TEXT NOT NULL,
    note     TEXT NOT NULL,
    previous TEXT NOT NULL DEFAULT ''          -- JSON: the content before an edit
);
CREATE INDEX draft_events_draft ON draft_events (draft, seq);
CREATE INDEX draft_events_tries ON draft_events (channel, at) WHERE action = 'send';
-- Format 1 kept only when a draft was made and when it was last tried.
INSERT INTO draft_events (draft, channel, at, action, actor, note)
    SELECT id, channel, created_at, 'create', 'nightjar', '' FROM drafts ORDER BY seq;
INSERT INTO draft_events (draft, channel, at, action, actor, note)
    SELECT id, channel, tried_at, 'send', 'nightjar', '' FROM drafts WHERE tried_at > 0 ORDER BY tried_at;
DROP INDEX drafts_tried;
ALTER TABLE drafts DROP COLUMN tried_at;

-- Every channel that has had a draft, or was paused.
CREATE TABLE channels (
    name       TEXT PRIMARY KEY,
    not_before BIGINT NOT NULL DEFAULT 0,      -- its receiver asked for a wait
    last_slot  BIGINT NOT NULL DEFAULT 0,      -- the latest of its slots at which a draft left
    paused     BIGINT NOT NULL DEFAULT 0
);
INSERT INTO channels (name) SELECT DISTINCT channel FROM drafts;

-- Addresses and domains that are never written to.
CREATE TABLE suppressed (
    address TEXT PRIMARY KEY,
    reason  TEXT NOT NULL,
    actor   TEXT NOT NULL,
    job     TEXT NOT NULL,
    at      BIGINT NOT NULL
);

-- How far each source of items has been read. A file is one source.
ALTER TABLE files RENAME TO cursors;
ALTER TABLE cursors RENAME COLUMN path TO source;
ALTER TABLE cursors RENAME COLUMN stamp TO mark;

-- Items that met a provider's outage go last, so that they cannot hold up the rest.
ALTER TABLE items ADD COLUMN outages BIGINT NOT NULL DEFAULT 0;
DROP INDEX items_due;
CREATE INDEX items_due ON items (job, outages, seq) WHERE due = 1;
-- Set where another job in the same workdir has the folder that the key would give.
ALTER TABLE items ADD COLUMN folder TEXT NOT NULL DEFAULT '';
ALTER TABLE items ADD COLUMN redo TEXT NOT NULL DEFAULT '';          -- JSON: why a done item is done again
ALTER TABLE items ADD COLUMN revision BIGINT NOT NULL DEFAULT 1;     -- counts its inputs
ALTER TABLE items ADD COLUMN received_at BIGINT NOT NULL DEFAULT 0;  -- of the latest
ALTER TABLE items ADD COLUMN contact TEXT NOT NULL DEFAULT '';
ALTER TABLE items ADD COLUMN automatic BIGINT NOT NULL DEFAULT 0;    -- a bounce or an automatic reply
-- For lists. Its condition always holds, and keeps the planner from taking it where a narrower index fits.
CREATE INDEX items_job ON items (job, seq) WHERE seq > 0;
CREATE INDEX items_format1 ON items (job, seq) WHERE received_at = 0;
CREATE INDEX items_contact ON items (job, contact) WHERE contact <> '';

-- The inputs that an item was done with, before it changed.
CREATE TABLE earlier_inputs (
    seq         SERIAL,
    job         TEXT NOT NULL,
    key         TEXT NOT NULL,
    source      TEXT NOT NULL,
    input       TEXT NOT NULL,
    received_at BIGINT NOT NULL,
    replaced_at BIGINT NOT NULL
);
CREATE INDEX earlier_inputs_item ON earlier_inputs (job, key, seq);

-- The context of a job's latest batch, for a run that does not start its script.
ALTER TABLE jobs RENAME COLUMN resume_context TO last_context;

-- The run stopped for a cause that only a person can mend, so it is not tried again.
ALTER TABLE batches ADD COLUMN needs_person BIGINT NOT NULL DEFAULT 0;

-- What a run's requests have shown about the size of its next one.
ALTER TABLE runs DROP COLUMN peak_tokens;
ALTER TABLE runs DROP COLUMN peak_usd;
ALTER TABLE runs ADD COLUMN largest_reply BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN extra_tokens BIGINT NOT NULL DEFAULT 0;        -- the most that a request's input passed our estimate by
ALTER TABLE runs ADD COLUMN extra_usd DOUBLE PRECISION NOT NULL DEFAULT 0; -- and its cost

-- Trouble that no run's status shows, for the report.
CREATE TABLE notices (
    job      TEXT NOT NULL,
    kind     TEXT NOT NULL,
    subject  TEXT NOT NULL,
    text     TEXT NOT NULL,
    run      TEXT NOT NULL,
    first_at BIGINT NOT NULL,
    last_at  BIGINT NOT NULL,
    standing BIGINT NOT NULL,                  -- it lasts until it is cleared
    PRIMARY KEY (job, kind, subject)
);

-- Single values that all processes and nodes share.
CREATE TABLE state (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- What the operator asked a job to remember. A run reads those that stood at its start.
CREATE TABLE lessons (
    seq        SERIAL,
    id         TEXT NOT NULL UNIQUE,
    job        TEXT NOT NULL,
    text       TEXT NOT NULL,
    actor      TEXT NOT NULL,
    at         BIGINT NOT NULL,
    removed_at BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX lessons_job ON lessons (job, seq);

-- Running totals for the runs of one version of a job that began in one hour. They outlive retention.
CREATE TABLE stats (
    seq           SERIAL,
    job           TEXT NOT NULL,
    version       TEXT NOT NULL,
    hour          BIGINT NOT NULL,             -- since 1970
    first_at      BIGINT NOT NULL,
    last_at       BIGINT NOT NULL,
    items         BIGINT NOT NULL DEFAULT 0,
    input_tokens  BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    usd           DOUBLE PRECISION NOT NULL DEFAULT 0,
    unpriced      BIGINT NOT NULL DEFAULT 0,
    waiting       BIGINT NOT NULL DEFAULT 0,   -- drafts, by verdict
    approved      BIGINT NOT NULL DEFAULT 0,
    edited        BIGINT NOT NULL DEFAULT 0,
    rejected      BIGINT NOT NULL DEFAULT 0,
    unreviewed    BIGINT NOT NULL DEFAULT 0,
    sent          BIGINT NOT NULL DEFAULT 0,
    replies       BIGINT NOT NULL DEFAULT 0,
    timed         BIGINT NOT NULL DEFAULT 0,   -- the decisions whose waits are summed in waited
    waited        BIGINT NOT NULL DEFAULT 0,   -- milliseconds
    UNIQUE (job, version, hour)
);
CREATE TABLE stats_reasons (
    stats_row BIGINT NOT NULL,
    gist      TEXT NOT NULL,                   -- the text without its case and punctuation
    text      TEXT NOT NULL,
    drafts    BIGINT NOT NULL,
    PRIMARY KEY (stats_row, gist)
);
ALTER TABLE runs ADD COLUMN version TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN stats_row BIGINT NOT NULL DEFAULT 0;
ALTER TABLE drafts ADD COLUMN stats_row BIGINT NOT NULL DEFAULT 0;
ALTER TABLE drafts ADD COLUMN verdict TEXT NOT NULL DEFAULT '';         -- empty for an alert or a delivery
ALTER TABLE drafts ADD COLUMN verdict_note TEXT NOT NULL DEFAULT '';
ALTER TABLE drafts ADD COLUMN waited BIGINT NOT NULL DEFAULT 0;         -- milliseconds until a person first decided
ALTER TABLE drafts ADD COLUMN rejected_result TEXT NOT NULL DEFAULT ''; -- its item's, which a redraft overwrites
ALTER TABLE items ADD COLUMN answered_at BIGINT NOT NULL DEFAULT 0;     -- when it was last done, reminders aside

-- Format 1 knew no versions and kept no edits. What it still holds counts as one version, ''.
UPDATE items SET answered_at = COALESCE((SELECT ended_at FROM runs WHERE runs.id = items.run AND ended_at > 0),
    (SELECT MAX(created_at) FROM drafts WHERE drafts.job = items.job AND drafts.item = items.key), 1) WHERE status = 'done';
UPDATE drafts SET verdict = CASE status WHEN 'held' THEN 'waiting' WHEN 'rejected' THEN 'rejected' WHEN 'expired' THEN 'unreviewed' ELSE 'approved' END
    WHERE kind IN ('message', 'call');
INSERT INTO stats (job, version, hour, first_at, last_at, items, input_tokens, output_tokens, usd, unpriced)
    SELECT job, '', started_at / 3600000000, MIN(started_at), MAX(started_at),
        SUM(CASE WHEN done = 0 AND status IN ('ok', 'flagged') THEN 1 ELSE done END), SUM(input_tokens), SUM(output_tokens), SUM(usd), SUM(unpriced)
    FROM runs WHERE ended_at > 0 AND input_tokens > 0 AND cause NOT IN ('chat', 'dry_run') GROUP BY 1, 3;
UPDATE drafts SET stats_row = stats.seq FROM runs, stats
    WHERE drafts.verdict <> '' AND runs.id = drafts.run AND runs.cause <> 'chat'
    AND stats.job = runs.job AND stats.version = '' AND stats.hour = runs.started_at / 3600000000;
UPDATE stats SET waiting = counted.waiting, approved = counted.approved, rejected = counted.rejected, unreviewed = counted.unreviewed, sent = counted.sent
    FROM (SELECT stats_row, COUNT(*) FILTER (WHERE verdict = 'waiting') AS waiting, COUNT(*) FILTER (WHERE verdict = 'approved') AS approved,
        COUNT(*) FILTER (WHERE verdict = 'rejected') AS rejected, COUNT(*) FILTER (WHERE verdict = 'unreviewed') AS unreviewed,
        COUNT(*) FILTER (WHERE status = 'sent') AS sent FROM drafts WHERE stats_row > 0 GROUP BY stats_row) AS counted
    WHERE counted.stats_row = stats.seq;
