-- A year of the job leads, by the temporary table given (items, now). Each contact has written
-- twice, and each item has a draft. The newest tenth of the drafts wait: four in five for a
-- person, and the rest for their channel's slots. All others were sent, and the latest of
-- those wait for a reply. Times are in microseconds.

CREATE TEMP TABLE nights AS
WITH RECURSIVE n(night) AS (SELECT 0 UNION ALL SELECT night + 1 FROM n WHERE night < 364)
SELECT night, printf('%016x', 1000 + night) AS run, now - (364 - night) * 86400000000 - 3600000000 AS at, items / 365 AS done FROM n, given;

INSERT INTO stats (seq, job, version, hour, first_at, last_at, items, input_tokens, output_tokens, usd, approved, rejected, sent)
SELECT 1000 + night, 'leads', printf('%012x', night / 30), at / 3600000000, at, at, done, 900 * done, 90 * done, 0.001 * done, done, 5, done FROM nights;

INSERT INTO stats_reasons (stats_row, gist, text, drafts)
SELECT 1000 + night, 'reason ' || (night % 20), 'Reason ' || (night % 20), 5 FROM nights;

INSERT INTO runs (id, job, cause, status, slot, scheduled_at, started_at, ended_at, done, drafts, input_tokens, output_tokens, usd, stats_row)
SELECT run, 'leads', 'schedule', 'ok', at, at, at, at + 60000000, done, done, 900 * done, 90 * done, 0.001 * done, 1000 + night FROM nights;

CREATE TEMP TABLE leads AS
WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n, given WHERE i < items - 1)
SELECT i, 'enquiry' || i AS key, 'lead' || (i % (items / 2)) || '@example.com' AS email, night, run, at,
    lower(hex(randomblob(8))) AS draft,
    CASE WHEN i < items * 0.9 THEN 'sent' WHEN i % 5 = 0 THEN 'approved' ELSE 'held' END AS status
FROM n, given JOIN nights ON night = i * 365 / items;

CREATE TEMP TABLE texts AS SELECT
    'We plan shifts for our staff on paper, and lose hours to double bookings every week. Could you send a quote, and say whether the hours can go to our payroll?' AS enquiry,
    'Thank you for writing. Yes, the hours go to payroll as a file, and the trial is free for thirty days, so you can test it with one team first. Would a short demo this week suit you?' AS reply;

INSERT INTO items (job, key, source, input, status, due, run, result, attempt, contact, received_at, answered_at)
SELECT 'leads', key, 'inbox/export.csv:' || i,
    json_object('type', 'row', 'path', 'inbox/export.csv', 'names', json_array('id', 'email', 'company', 'message'),
        'fields', json_object('id', key, 'email', email, 'company', 'Firm ' || i, 'message', enquiry)),
    'done', 0, run, json_object('score', i % 100, 'reply', reply), 1, email, at, at
FROM leads, texts;

INSERT INTO drafts (id, kind, job, run, item, channel, recipient, subject, message, data, in_reply_to, finding, status, reason, untraced,
    created_at, expires_at, due_at, attempts, sent_at, entry, item_revision, contact_revision, remind_after, remind_at, stats_row, verdict)
SELECT draft, 'message', 'leads', run, key, iif(status = 'approved', 'paced', 'mail'), email, 'Your enquiry', reply, '', '', '', status, '',
    iif(i % 50 = 1, '["10%"]', '[]'), at, now + 7 * 86400000000, at, status = 'sent', iif(status = 'sent', at, 0), 1, 1, 2,
    259200000000000, iif(status = 'sent' AND i > items * 0.89, now + 86400000000, 0), 1000 + night, iif(status = 'held', 'waiting', 'approved')
FROM leads, texts, given;

INSERT INTO channels (name) VALUES ('paced');

INSERT INTO draft_events (draft, channel, at, action, actor, note)
SELECT draft, iif(status = 'approved', 'paced', 'mail'), at, action, 'nightjar', ''
FROM leads CROSS JOIN (SELECT 'create' AS action UNION ALL SELECT 'approve' UNION ALL SELECT 'send' UNION ALL SELECT 'sent')
WHERE status = 'sent' OR action = 'create' OR action = 'approve' AND status = 'approved';

PRAGMA journal_mode = WAL;
