// What user/report/html/ and /overview give the pages. Names with underscores are the JSON report's.

type SecondsByKind = Record<string, number>;

interface Frame {
  function: string;
  file: string | null;
  line: number | null;
  callers_left_out?: number;
}

interface Located {
  pid: number;
  process: string;
  program?: string;
  namespace?: string;
  pod?: string;
  container?: string;
}

interface Finding extends Located {
  id: string;
  kind: string;
  title: string;
  severity: "critical" | "warning";
  state: "open" | "closed";
  opened_at: string | null;
  closed_at: string | null;
  summary: string;
  advice: string;
  subject: { name: string; address: string | null };
  thread_names?: string[];
}

interface Participant {
  name: string;
  seconds: number;
  threads?: number;
  count?: number;
  stack: Frame[];
}

interface Hop {
  name: string;
  pid: number | null;
  process: string;
  state?: string;
  waits_for: { name: string } | null;
  stack: Frame[];
}

/** As /findings has it. */
interface FullFinding extends Finding {
  waiters: Participant[];
  holders: Participant[];
  chain: Hop[];
  evidence: Evidence;
  folded?: { waiters: number; holders: number };
}

/** Threads that share a stack. */
interface Fold {
  names: string;
  seconds: number;
  place: string | null;
  /** What a connection's holders are doing, such as "sleeping". */
  activity?: string | null;
  stack: Frame[];
}

/** Workers that wait for the same thing. */
interface StuckOn {
  what: string;
  threads: number;
  peer?: string | null;
  place?: string | null;
  detail?: string;
}

interface ByteRange {
  offset: number;
  size: number | null;
}

interface Evidence {
  holder_unknown?: string;
  taken_at?: Frame[];
  suspect?: { name: string; stack: Frame[] };
  suspects?: { name: string; reason: string; stack: Frame[] }[];
  fields?: (ByteRange & { name: string | null; written: boolean })[];
  writes?: (ByteRange & { tid: number | null; name: string })[];
  readers?: { name: string }[];
  cause?: string;
  curve?: { seconds: number; bytes: number | null; objects: number | null }[];
  /** Names alone, for `secondary_super_cache`. */
  classes?: { name: string; count: number; growth: number; growth_bytes: number }[];
  objects_per_second?: number;
  /** A pool's connections. `dead_holders` and `unaccounted` are among those `in_use`. */
  size?: number | null;
  in_use?: number | null;
  dead_holders?: number | null;
  unaccounted?: number | null;
  other_threads?: { tid: number | null; name: string; stack: Frame[] }[];
  workers?: number;
  queued?: number | null;
  stuck_on?: StuckOn[];
  waiting_clients?: number;
  client_wait_seconds?: number;
  listener?: string;
}

interface Card extends Finding {
  lostSeconds: number;
  /** The threads that are in none of the folds. */
  holdersLeftOut: number;
  waitersLeftOut: number;
  chain: string | null;
  holders: Fold[];
  waiters: Fold[];
  blame: { function: string; seconds: number }[];
  evidence: Evidence;
}

interface GraphNode {
  type: "waiter" | "lock" | "holder" | "absent";
  name: string;
  place: string | null;
  state: string | null;
  lead?: string;
}

interface GraphEdge {
  from: number;
  to: number;
  seconds: number;
}

interface Graph {
  title: string;
  pid: number;
  nodes: GraphNode[];
  edges: GraphEdge[];
  locksLeftOut: number;
}

/** Times are microseconds from the start of the run. tracks.c says how intervals are packed. */
interface PackedTrack {
  pid: number;
  tid: number | null;
  name: string;
  workSeconds: number;
  start: number;
  end: number;
  waits: number[];
  holds: number[];
}

interface NamedLock {
  name: string;
  isPool: boolean;
  pid: number;
  seconds: number;
}

interface PackedTimeline {
  length: number;
  kinds: string[];
  locks: NamedLock[];
  tracks: PackedTrack[];
}

type PackedFlame = [parent: number, name: string, microseconds: number, isOwn: number][];

interface Judged {
  verdict: "trouble" | "healthy" | "unsure";
  unsure_because: string[];
}

interface Method {
  place: string | null;
  seconds: number;
}

interface Profile extends Judged {
  heading: string;
  endedAt: string | null;
  host: string | null;
  headline: string | null;
  globalLock: string;
  time: SecondsByKind;
  activity: { running: Method[]; blocked: Method[]; heap: string | null };
  cards: Card[];
  graphs: Graph[];
  timeline: PackedTimeline;
  flames: { waiters: PackedFlame; holders: PackedFlame; idle: PackedFlame };
  limits: string[];
  dropped: string[];
}

interface Standing extends Located, Judged {
  runtime: string;
  threads: number;
  watched_seconds: number;
  lost_seconds: SecondsByKind;
}

interface Overview extends Judged {
  processes: Standing[];
  findings: Finding[];
}

interface LossStep {
  watched_seconds: number;
  lost_seconds: SecondsByKind;
}

interface Losses {
  since: string;
  step_seconds: number;
  steps: LossStep[];
}
