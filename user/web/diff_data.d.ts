// What user/report/html/diff.c gives the page of a comparison.

interface DiffRow {
  change: "new" | "worse" | "gone" | "better" | "same";
  title: string;
  /** The mean number of waiting threads. */
  before: number;
  after: number;
}

interface DiffFinding extends DiffRow {
  cost: string;
  summary: string;
  advice: string | null;
}

interface DiffRun {
  heading: string;
  seconds: number;
  waiters: PackedFlame;
  holders: PackedFlame;
}

interface Diff {
  verdict: "same" | "better" | "unsure" | "worse";
  headline: string;
  doubts: string[];
  before: DiffRun;
  after: DiffRun;
  findings: { rows: DiffFinding[]; omitted: number };
  resources: { rows: DiffRow[]; omitted: number };
  methods: { rows: DiffRow[]; omitted: number };
  notes: string[];
}
