// The API's records, as far as the pages read them. openapi.yaml is their source.

type Query = Record<string, string | number | boolean | undefined>;

interface Session {
  name: string;
  role: 'operator' | 'reviewer';
  jobs: string[];
}

interface Usage {
  input_tokens: number;
  output_tokens: number;
  usd: number | null;
}

interface Run {
  id: string;
  job: string;
  trigger: string;
  status: string;
  reason: string;
  started_at: string | null;
  ended_at: string | null;
  not_before?: string;
  output: string;
  denied: number;
  drafts: number;
  verified: boolean;
  usage: Usage;
  items: Record<string, number>;
  attempt: number;
}

interface Step {
  seq: number;
  item: string;
  ts: string;
  kind: string;
  text: string;
  // biome-ignore lint/suspicious/noExplicitAny: each kind of step has other data
  data?: Record<string, any>;
}

interface Finding {
  seq: number;
  ts: string;
  job: string;
  run: string;
  item: string;
  verifier: string;
  severity: string;
  finding: string;
  evidence: string;
  reasoning: string;
  accepted: boolean;
  turn: number;
  model?: string;
  reason?: string;
  error?: string;
}

interface Item {
  key: string;
  source: string;
  status: string;
  reason: string;
  run: string;
  result: unknown;
  fields: Record<string, string> | null;
  parked: boolean;
  contact?: string;
}

interface Content {
  to: string;
  subject: string;
  message: string;
  data: unknown;
}

interface DraftEvent {
  at: string;
  action: string;
  by: string;
  note: string;
  before?: Content;
}

/** What a decision needs to know of a draft. */
interface DraftSummary {
  id: string;
  digest: string;
  channel: string;
  to: string;
  reason: string;
  finding?: string;
  untraced: string[] | null;
}

interface Draft extends DraftSummary, Content {
  job: string;
  run: string;
  item: string;
  status: string;
  kind: string;
  created_at: string;
  send_at: string | null;
  sent_at: string | null;
  receipt: string;
  reminder?: number;
  replaced_by?: string;
  history: DraftEvent[] | null;
  source?: Item;
  source_now?: Item;
  replaced?: Content & { reason: string };
  findings?: Finding[];
}

interface Card {
  key: string;
  drafts: Draft[];
}

interface Cards {
  cards: Card[];
  total: number;
  drafts: number;
  held: number;
}

interface Message {
  fields: Record<string, string>;
  received_at: string | null;
}

interface ContactHistory {
  messages: Message[];
  drafts: Draft[];
}

interface Channel {
  name: string;
  type: string;
  paused: boolean;
  window: string;
  slots: string;
  timezone: string;
}

interface Channels {
  paused: boolean;
  channels: Channel[];
}

interface Suppression {
  address: string;
  reason: string;
  by: string;
  at: string;
}

interface Job {
  name: string;
  schedule: string;
  schedule_words: string;
  timezone: string;
  enabled: boolean;
  paused: boolean;
  next: string | null;
  last_run: Run | null;
  error?: string;
  warnings?: string[];
}

interface JobVerifier {
  enabled: boolean;
  model: string;
  models: string[];
  override: { enabled: boolean | null; model: string };
}

interface JobDetail extends Job {
  file: string;
  prompt: string;
  script: string;
  model: string;
  batch: boolean;
  takes_files: boolean;
  after: string[];
  coming: string[];
  verifier: JobVerifier | null;
}

interface Upload {
  path: string;
  format: string;
  count: number;
  warnings: string[];
  fields: string[];
  items: Record<string, string>[];
}

interface Denial {
  command: string;
  rule: string;
  allow: string;
  file: string;
  item?: string;
  warning?: string;
}

interface Entry {
  kind: string;
  job: string;
  summary: string;
  run: string;
  reason: string;
  denied: Denial[] | null;
  command: string;
}

interface Line {
  job: string;
  runs: number;
  statuses: Record<string, number>;
  items: Record<string, number>;
  drafts: Record<string, number>;
  usage: Usage;
  paused: boolean;
}

interface Mark {
  column: number;
  status: string;
  runs: number;
  run: string;
}

interface Day {
  day: string;
  tokens: number;
  usd: number;
}

interface Night {
  since: string;
  until: string;
  attention: Entry[];
  jobs: Line[];
  total: Line;
  columns: number;
  timeline: Record<string, Mark[]>;
  days: Day[];
}

interface JSON {
  /** Not every browser has it yet. */
  rawJSON?(text: string): unknown;
  isRawJSON?(value: unknown): boolean;
}

interface FileChange {
  path: string;
  change: string;
  kind: string;
  emptied: boolean;
  patch?: string;
}

interface Diff {
  files: FileChange[] | null;
  total: number;
  no_undo: string;
}

interface Undone {
  path: string;
  outcome: string;
  reason: string;
  later: boolean;
  undo: string;
}

interface VersionStats {
  version: string;
  current: boolean;
  first_at: string;
  items: number;
  drafts: number;
  approved: number;
  edited: number;
  rejected: number;
  sent: number;
  replies: number;
  decision_seconds: number | null;
  reasons: { text: string; count: number }[] | null;
  usd_per_item: number | null;
  usd_per_accepted: number | null;
}

interface Lesson {
  id: string | number;
  text: string;
  by: string;
  at: string;
}
