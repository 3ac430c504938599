SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.alerts (
    job text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    signature text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.batches (
    run text NOT NULL COLLATE pg_catalog."C",
    context text NOT NULL COLLATE pg_catalog."C",
    faults text NOT NULL COLLATE pg_catalog."C",
    lanes bigint NOT NULL,
    room bigint NOT NULL,
    active bigint DEFAULT 0 NOT NULL,
    flagged bigint DEFAULT 0 NOT NULL,
    verified bigint DEFAULT 0 NOT NULL,
    held bigint DEFAULT 0 NOT NULL,
    finding text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    fail_status text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    fail_reason text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.drafts (
    seq bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    job text NOT NULL COLLATE pg_catalog."C",
    run text NOT NULL COLLATE pg_catalog."C",
    item text NOT NULL COLLATE pg_catalog."C",
    channel text NOT NULL COLLATE pg_catalog."C",
    recipient text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    message text NOT NULL COLLATE pg_catalog."C",
    data text NOT NULL COLLATE pg_catalog."C",
    in_reply_to text NOT NULL COLLATE pg_catalog."C",
    finding text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    reason text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    attempts bigint DEFAULT 0 NOT NULL,
    next_at bigint DEFAULT 0 NOT NULL,
    tried_at bigint DEFAULT 0 NOT NULL,
    owner text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.drafts_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.drafts_seq_seq OWNED BY public.drafts.seq;
CREATE TABLE public.files (
    job text NOT NULL COLLATE pg_catalog."C",
    path text NOT NULL COLLATE pg_catalog."C",
    stamp text NOT NULL COLLATE pg_catalog."C",
    items bigint NOT NULL
);
CREATE TABLE public.holds (
    id text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    job text NOT NULL COLLATE pg_catalog."C",
    run text NOT NULL COLLATE pg_catalog."C",
    tokens bigint NOT NULL,
    usd double precision NOT NULL
);
CREATE TABLE public.items (
    seq bigint NOT NULL,
    job text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    input text NOT NULL COLLATE pg_catalog."C",
    status text DEFAULT 'pending'::text NOT NULL COLLATE pg_catalog."C",
    reason text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    run text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    result text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    failures bigint DEFAULT 0 NOT NULL,
    due bigint DEFAULT 1 NOT NULL,
    owner text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    attempt bigint DEFAULT 0 NOT NULL
);
CREATE SEQUENCE public.items_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.items_seq_seq OWNED BY public.items.seq;
CREATE TABLE public.jobs (
    name text NOT NULL COLLATE pg_catalog."C",
    schedule text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    handled_to bigint DEFAULT 0 NOT NULL,
    paused bigint DEFAULT 0 NOT NULL,
    resume bigint DEFAULT 0 NOT NULL,
    resume_context text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    last_ok bigint DEFAULT 0 NOT NULL,
    last_output text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    table_digests text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    table_stale bigint DEFAULT 0 NOT NULL,
    verifier text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    verifier_model text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.nightjar_commits (
    writer text NOT NULL,
    number bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.nightjar_format (
    version integer
);
CREATE TABLE public.owners (
    id text NOT NULL COLLATE pg_catalog."C",
    node text NOT NULL COLLATE pg_catalog."C",
    daemon bigint NOT NULL,
    started_at bigint NOT NULL,
    lease_until bigint NOT NULL,
    job_files text DEFAULT '{}'::text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.runs (
    seq bigint NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    job text NOT NULL COLLATE pg_catalog."C",
    cause text NOT NULL COLLATE pg_catalog."C",
    status text NOT NULL COLLATE pg_catalog."C",
    reason text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    slot bigint,
    scheduled_at bigint DEFAULT 0 NOT NULL,
    not_before bigint DEFAULT 0 NOT NULL,
    started_at bigint DEFAULT 0 NOT NULL,
    ended_at bigint DEFAULT 0 NOT NULL,
    attempt bigint DEFAULT 1 NOT NULL,
    missed bigint DEFAULT 0 NOT NULL,
    output text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    denied bigint DEFAULT 0 NOT NULL,
    drafts bigint DEFAULT 0 NOT NULL,
    verified bigint DEFAULT 0 NOT NULL,
    input_tokens bigint DEFAULT 0 NOT NULL,
    output_tokens bigint DEFAULT 0 NOT NULL,
    usd double precision DEFAULT 0 NOT NULL,
    unpriced bigint DEFAULT 0 NOT NULL,
    peak_tokens bigint DEFAULT 0 NOT NULL,
    peak_usd double precision DEFAULT 0 NOT NULL,
    done bigint DEFAULT 0 NOT NULL,
    failed bigint DEFAULT 0 NOT NULL,
    duplicate bigint DEFAULT 0 NOT NULL,
    pending bigint DEFAULT 0 NOT NULL,
    skipped bigint DEFAULT 0 NOT NULL,
    owner text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    fence bigint DEFAULT 0 NOT NULL,
    stage text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    shared bigint DEFAULT 0 NOT NULL,
    stop text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    stop_reason text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.runs_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runs_seq_seq OWNED BY public.runs.seq;
CREATE TABLE public.spend (
    day text NOT NULL COLLATE pg_catalog."C",
    job text NOT NULL COLLATE pg_catalog."C",
    tokens bigint NOT NULL,
    usd double precision NOT NULL,
    unpriced bigint NOT NULL
);
CREATE TABLE public.steps (
    seq bigint NOT NULL,
    run text NOT NULL COLLATE pg_catalog."C",
    item text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    kind text NOT NULL COLLATE pg_catalog."C",
    text text NOT NULL COLLATE pg_catalog."C",
    data text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.steps_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.steps_seq_seq OWNED BY public.steps.seq;
CREATE TABLE public.versions (
    seq bigint NOT NULL,
    job text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    version text NOT NULL COLLATE pg_catalog."C",
    source text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C",
    input text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.versions_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.versions_seq_seq OWNED BY public.versions.seq;
ALTER TABLE ONLY public.drafts ALTER COLUMN seq SET DEFAULT nextval('public.drafts_seq_seq'::regclass);
ALTER TABLE ONLY public.items ALTER COLUMN seq SET DEFAULT nextval('public.items_seq_seq'::regclass);
ALTER TABLE ONLY public.runs ALTER COLUMN seq SET DEFAULT nextval('public.runs_seq_seq'::regclass);
ALTER TABLE ONLY public.steps ALTER COLUMN seq SET DEFAULT nextval('public.steps_seq_seq'::regclass);
ALTER TABLE ONLY public.versions ALTER COLUMN seq SET DEFAULT nextval('public.versions_seq_seq'::regclass);
INSERT INTO public.drafts VALUES (1, '6d86488404b65df9', 'message', 'leads', 'f6da0c6ef5a57b88', 'ann@example.com', 'out', 'ann@example.com', '', 'held', '', '', '', 'expired', 'its item was done again', 1798230203503214, 4951830203503214, 0, 0, 0, '');
INSERT INTO public.drafts VALUES (2, 'bd80c12a42d2abc9', 'message', 'leads', 'f6da0c6ef5a57b88', 'ann@example.com', 'hourly', 'ann@example.com', '', 'sent', '', '', '', 'expired', 'its item was done again', 1798230203503214, 4951830203503214, 0, 0, 0, '');
INSERT INTO public.drafts VALUES (3, '746fbca790b3dc29', 'message', 'leads', 'f6da0c6ef5a57b88', 'ann@example.com', 'hourly', 'ann@example.com', '', 'approved', '', '', '', 'expired', 'its item was done again', 1798230203503214, 4951830203503214, 0, 0, 0, '');
INSERT INTO public.drafts VALUES (4, '8f203d37c02a1dbe', 'message', 'leads', 'f6da0c6ef5a57b88', 'ann@example.com', 'refuses', 'ann@example.com', '', 'failed', '', '', '', 'expired', 'its item was done again', 1798230203503214, 4951830203503214, 0, 0, 0, '');
INSERT INTO public.drafts VALUES (5, '51f6303ba34cb7d1', 'message', 'leads', 'f6da0c6ef5a57b88', 'ann@example.com', 'dies', 'ann@example.com', '', 'unknown', '', '', '', 'expired', 'its item was done again', 1798230203503214, 4951830203503214, 0, 0, 0, '');
INSERT INTO public.drafts VALUES (6, 'c3190fbf541e55aa', 'message', 'leads', 'f6da0c6ef5a57b88', 'ann@example.com', 'out', 'ann@example.com', '', 'rejected', '', '', '', 'expired', 'its item was done again', 1798230203503214, 4951830203503214, 0, 0, 0, '');
INSERT INTO public.drafts VALUES (7, '4f0308995f31e22b', 'message', 'leads', 'f6da0c6ef5a57b88', 'ann@example.com', 'hangs', 'ann@example.com', '', 'sending', '', '', '', 'expired', 'its item was done again', 1798230203503214, 4951830203503214, 0, 0, 0, '');
INSERT INTO public.drafts VALUES (8, '2cf2faa7cd18ce43', 'message', 'leads', 'afbe973d23a05def', 'ann@example.com', 'out', 'ann@example.com', '', 'held', '', '', '', 'held', '', 1798230203989730, 4951830203989730, 0, 0, 0, '');
INSERT INTO public.drafts VALUES (13, 'a8afd8ed1f3eb1f3', 'message', 'leads', 'afbe973d23a05def', 'ann@example.com', 'out', 'ann@example.com', '', 'rejected', '', '', '', 'rejected', '', 1798230203989730, 4951830203989730, 0, 0, 0, '');
INSERT INTO public.drafts VALUES (9, 'e5cb8deb7aefa898', 'message', 'leads', 'afbe973d23a05def', 'ann@example.com', 'hourly', 'ann@example.com', '', 'sent', '', '', '', 'sent', '', 1798230203989730, 4951830203989730, 1, 0, 1798230204564821, 'command-775bf87cd3e5c447');
INSERT INTO public.drafts VALUES (11, '53b464209c2be065', 'message', 'leads', 'afbe973d23a05def', 'ann@example.com', 'refuses', 'ann@example.com', '', 'failed', '', '', '', 'failed', 'recipient "ann@example.com" is not in the channel''s allow_to (elsewhere.example)', 1798230203989730, 4951830203989730, 1, 0, 1798230204892515, 'command-a336c26c9c63902a');
INSERT INTO public.drafts VALUES (12, 'df94d768215f855f', 'message', 'leads', 'afbe973d23a05def', 'ann@example.com', 'dies', 'ann@example.com', '', 'unknown', '', '', '', 'unknown', 'the command was killed by signal 9:', 1798230203989730, 4951830203989730, 1, 0, 1798230205213753, 'command-71d05bedf4e0c613');
INSERT INTO public.drafts VALUES (10, 'a10d5f0255035613', 'message', 'leads', 'afbe973d23a05def', 'ann@example.com', 'hourly', 'ann@example.com', '', 'approved', '', '', '', 'approved', '', 1798230203989730, 4951830203989730, 0, 1798230265614150, 0, '');
INSERT INTO public.drafts VALUES (14, '091a87e8c6c54596', 'message', 'leads', 'afbe973d23a05def', 'ann@example.com', 'hangs', 'ann@example.com', '', 'sending', '', '', '', 'sending', '', 1798230203989730, 4951830203989730, 1, 0, 1798230206009652, 'command-fc0a8db9412ad652');
INSERT INTO public.files VALUES ('leads', 'inbox/leads.csv', '49 1798230203639726199 [email] [note]', 2);
INSERT INTO public.items VALUES (3, 'leads', 'n/a', 'inbox/leads.csv:3', '{"type":"row","path":"inbox/leads.csv","names":["email","note"],"fields":{"email":"N/A","note":"no address"}}', 'skipped', 'skipped by the operator', '', '', 0, 0, '', 0);
INSERT INTO public.items VALUES (1, 'leads', 'ann@example.com', 'inbox/leads.csv:2', '{"type":"row","path":"inbox/leads.csv","names":["email","note"],"fields":{"email":"ann@example.com","note":"second"}}', 'done', '', 'afbe973d23a05def', '{"email":"ann@example.com"}', 0, 0, '', 2);
INSERT INTO public.jobs VALUES ('leads', '', 0, 0, 0, '', 1798230204057630, '1 item done, 0 failed, 7 drafts.', '994c4e7059336f66292cffd46f0df4ab4ce9397564ad3fe52b836647d26eddfd', 0, '', '');
INSERT INTO public.nightjar_commits VALUES ('3dfbe06fe69794df', 2, '2026-12-25 20:23:26.008563+00');
INSERT INTO public.nightjar_format VALUES (1);
INSERT INTO public.owners VALUES ('command-fc0a8db9412ad652', 'old', 0, 1798230205997106, 1798230216004922, 'null');
INSERT INTO public.runs VALUES (2, 'afbe973d23a05def', 'leads', 'manual', 'ok', '', NULL, 0, 0, 1798230203889657, 1798230204057449, 1, 0, '1 item done, 0 failed, 7 drafts.', 0, 7, 0, 573, 18, 0, 1, 591, 0, 1, 0, 1, 0, 0, '', 1, '', 0, '', '');
INSERT INTO public.runs VALUES (1, 'f6da0c6ef5a57b88', 'leads', 'manual', 'ok', '', NULL, 0, 0, 1798230203387956, 1798230203597822, 1, 0, '1 item done, 0 failed, 7 drafts.', 0, 7, 0, 536, 18, 0, 1, 554, 0, 1, 0, 0, 0, 0, '', 1, '', 0, '', '');
INSERT INTO public.spend VALUES ('2026-12-25', 'leads', 1145, 0, 2);
INSERT INTO public.steps VALUES (1, 'f6da0c6ef5a57b88', 'ann@example.com', 1798230203493260, 'user', 'Qualify this lead.
This run is for 2026-12-25T20:23:23Z (Friday), zone Etc/UTC. The job last ended ok: never.
<untrusted source="item">
email: ann@example.com
note: first
</untrusted>', '{"opens":true}');
INSERT INTO public.steps VALUES (2, 'f6da0c6ef5a57b88', 'ann@example.com', 1798230203493462, 'assistant', '', '{"calls":[{"id":"call00001","name":"submit_result","arguments":"{\"email\":\"ann@example.com\"}"}]}');
INSERT INTO public.steps VALUES (3, 'f6da0c6ef5a57b88', 'ann@example.com', 1798230203493666, 'tool', '{"accepted":true}', '{"call_id":"call00001"}');
INSERT INTO public.steps VALUES (4, 'afbe973d23a05def', 'ann@example.com', 1798230203985797, 'user', 'Qualify this lead.
This run is for 2026-12-25T20:23:23Z (Friday), zone Etc/UTC. The job last ended ok: 2026-12-25T20:23:23Z.
This item was handled before, and has changed since.
<untrusted source="earlier result">
{"email":"ann@example.com"}
</untrusted>
<untrusted source="item">
email: ann@example.com
note: second
</untrusted>', '{"opens":true}');
INSERT INTO public.steps VALUES (5, 'afbe973d23a05def', 'ann@example.com', 1798230203986084, 'assistant', '', '{"calls":[{"id":"call00001","name":"submit_result","arguments":"{\"email\":\"ann@example.com\"}"}]}');
INSERT INTO public.steps VALUES (6, 'afbe973d23a05def', 'ann@example.com', 1798230203986252, 'tool', '{"accepted":true}', '{"call_id":"call00001"}');
INSERT INTO public.versions VALUES (1, 'leads', 'ann@example.com', '5af65bba068f44c076876904', '', '');
INSERT INTO public.versions VALUES (2, 'leads', 'ann@example.com', 'd4f38b18b1083d01d2ef420d', '', '');
SELECT pg_catalog.setval('public.drafts_seq_seq', 14, true);
SELECT pg_catalog.setval('public.items_seq_seq', 3, true);
SELECT pg_catalog.setval('public.runs_seq_seq', 2, true);
SELECT pg_catalog.setval('public.steps_seq_seq', 6, true);
SELECT pg_catalog.setval('public.versions_seq_seq', 2, true);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (job, subject, signature);
ALTER TABLE ONLY public.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (run);
ALTER TABLE ONLY public.drafts
    ADD CONSTRAINT drafts_id_key UNIQUE (id);
ALTER TABLE ONLY public.drafts
    ADD CONSTRAINT drafts_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (job, path);
ALTER TABLE ONLY public.holds
    ADD CONSTRAINT holds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_job_key_key UNIQUE (job, key);
ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.nightjar_commits
    ADD CONSTRAINT nightjar_commits_pkey PRIMARY KEY (writer);
ALTER TABLE ONLY public.owners
    ADD CONSTRAINT owners_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_id_key UNIQUE (id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.spend
    ADD CONSTRAINT spend_pkey PRIMARY KEY (day, job);
ALTER TABLE ONLY public.steps
    ADD CONSTRAINT steps_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.versions
    ADD CONSTRAINT versions_job_key_version_key UNIQUE (job, key, version);
ALTER TABLE ONLY public.versions
    ADD CONSTRAINT versions_pkey PRIMARY KEY (seq);
CREATE INDEX drafts_item ON public.drafts USING btree (job, item);
CREATE INDEX drafts_run ON public.drafts USING btree (run);
CREATE INDEX drafts_status ON public.drafts USING btree (status, channel, next_at, seq);
CREATE INDEX drafts_tried ON public.drafts USING btree (channel, tried_at) WHERE (tried_at > 0);
CREATE INDEX items_due ON public.items USING btree (job, seq) WHERE (due = 1);
CREATE INDEX items_failed ON public.items USING btree (job) WHERE (status = 'failed'::text);
CREATE INDEX items_owned ON public.items USING btree (run) WHERE (owner <> ''::text);
CREATE INDEX jobs_resume ON public.jobs USING btree (name) WHERE (resume = 1);
CREATE INDEX runs_ended ON public.runs USING btree (ended_at, job);
CREATE INDEX runs_job ON public.runs USING btree (job, seq);
CREATE UNIQUE INDEX runs_slot ON public.runs USING btree (job, slot) WHERE (slot IS NOT NULL);
CREATE INDEX steps_accepted ON public.steps USING btree (at) WHERE ((kind = 'finding'::text) AND (data ~~ '%"accepted":true%'::text));
CREATE INDEX steps_findings ON public.steps USING btree (at) WHERE (kind = 'finding'::text);
CREATE INDEX steps_run ON public.steps USING btree (run, seq);
CREATE INDEX versions_waiting ON public.versions USING btree (job, key) WHERE (input <> ''::text);
