// What the server sends. `state/topics.rs` and `viewer.rs` make it.

type Point = [number, number];
type Maybe = number | null;
type Axis = "x" | "y";
type Axes<T> = Record<Axis, T>;
type Tone = "good" | "warning" | "alarm" | "idle";

interface Channel { name: string; custom_name: string; impedance_ohms: Maybe; array: string; row: number; column: number }
interface Session {
  mode: "live" | "stopped" | "finished" | "unfinished";
  name: string | null;
  subject: string | null;
  started_unix_s: Maybe;
  window_ms: Point;
  least_repetitions: number;
  detector: { band_hz: Point; common_reference: boolean; fixed_thresholds_uv: number[] };
  fixation: { acquire_deg: number; hold_deg: number; shape: "square" | "circle" };
  gaze_source: string;
  drift_warning_deg: number;
  recording: { number: number; origin: string; sample_rate_hz: number; channels: Channel[] } | null;
}

interface Source { state: "off" | "waiting" | "live" | "paused" | "silent"; silent_s: Maybe }
interface Latency { p50_us: number; p99_us: number }
interface Health {
  lag_s: number;
  amplifier: Source;
  task: Source;
  gaze: Source;
  malformed: number;
  disk: { free_bytes: number; minutes_left: Maybe } | null;
  voltage_latency: Latency | null;
  abort_latency: Latency | null;
}
interface ClockFit {
  locked: boolean; residual_ms: number; drift_ppm: number; matched: number; lost: number; extra: number;
  photodiode_lag_ms: Maybe;
}
interface Counts { condition: string; announced: number; valid: number; rejected: Record<string, number>; threshold_uv: Maybe }
interface Shown {
  id: number; stimulus: string; condition: string; rejection: { kind: string; detail: string } | null;
  true_deg: Point | null; decoded_deg: Point | null;
}
interface Tally {
  conditions: Counts[];
  trials: number;
  aborts: [string, number][];
  held: boolean[];
  recent: Shown[];
  block: { number: number; condition: string; announced: Maybe } | null;
  idle_s: Maybe;
  baseline_block_s: Maybe;
  adapter_block_s: Maybe;
}
interface Status { health: Health | null; clock: ClockFit | null; recorded_s: number; gaps: number; alarms_raised: number; tally: Tally }
interface Alarm { key: string; level: "warning" | "alarm"; message: string; acknowledged: boolean }

interface Sites {
  multiplier: number;
  threshold_multiplier: number;
  thresholds_uv: Maybe[];
  noise_uv: number[];
  hum_uv: number[];
  bridged_with: Maybe[];
  faults: (string | null)[];
  excluded: string[];
}
interface Curves { span_ms: Point; bin_ms: number; curves: { condition: string; n: number; rates_hz: number[]; tau_ms?: Maybe }[] }

interface Fixation {
  drift: [number, number, number][];
  summary: { conditions: { condition: string; trials: number; mean_deg: Point; standard_error_deg: Point | null }[]; warning: string | null };
  targets: { target_deg: Point; gaze_deg: Point; error_deg: number; used: boolean }[];
}

interface Accuracy { r: Maybe; r_corrected: Maybe; p: Maybe; has_signal: boolean }
interface Skill { accuracy: Axes<Accuracy>; gain: Axes<Maybe> }
interface Site { name: string; kept: boolean; reliability: Maybe; visual_drive: Maybe; weight: Point }
interface Decoder extends Skill {
  normalisation: string;
  trained_on: { days: string[]; images: number; presentations: number; repetitions: number };
  frozen: boolean;
  sites_kept: number;
  sites: Site[];
  images: { stimulus: string; true_deg: Point; decoded_deg: Point }[];
}
interface Interval { mean: number; low: number; high: number }
interface Estimate { mean: Maybe; interval: Interval | null }
interface Tests { mean: number; sd: number; t: Maybe; t_p: Maybe; shapiro_p: Maybe; wilcoxon_p: Maybe }
interface Contrast extends Axes<Estimate & { tests: Tests | null }> { controlled: boolean; label: string; days: string[][]; pairs: number; images: number }
interface Positions { stimulus: string; true_deg: Point; decoded_deg: Record<string, Point> }
interface ShiftReport extends Skill {
  shifts: Record<string, Contrast>;
  main_contrast: string | null;
  drift: Contrast | null;
  images: Positions[];
  conclusion: string;
}
interface Forecast { current: Maybe; target: number; blocks_needed: Maybe }

interface Topics {
  session: Session;
  status: Status;
  alarms: Alarm[];
  log: { unix_s: number; kind: string; text: string }[];
  rates: number[];
  sites: Sites;
  population: { image: Curves; adapter: Curves };
  gaze: { trails_deg: (Point | null)[][]; centre_deg: Point; armed: boolean };
  aborts: { trial: number; reason: string; unix_s: number; at_deg: Point | null }[];
  fixation: Fixation;
  decoder: { summary: Decoder | null; growth: (Skill & { repetitions: number })[] };
  shifts: { report: ShiftReport | null; history: { block: number; shifts: Record<string, Axes<Estimate>> }[] };
  advice: { reliability: Forecast | null; interval: Forecast | null; text: string; warnings: string[] } | null;
  raster?: { channel: string; psth: Curves; groups: { condition: string; rows_ms: number[][] }[] };
  trace?: { channel: string; start_ms: number; extremes_uv: number[]; spikes_ms: number[] };
  shapes?: { channel: string; waveform_ms: Point; waveforms_uv: number[][]; spectrum_db: Point[] };
}

/** What the person at this page has chosen. */
interface Choices { channel: string | null; metric: string }
type Model = Topics & Choices;

type Action =
  | { type: "exclude"; channel: string; excluded: boolean }
  | { type: "threshold"; multiplier: number }
  | { type: "close_block" }
  | { type: "note"; text: string }
  | { type: "acknowledge"; key: string };
interface Hands { choose(choices: Partial<Choices>): void; act(action: Action): void }

interface Spread { mean: Maybe; sd: Maybe }
interface Analysis extends Decoder {
  inputs: string[];
  shifts: Record<string, Contrast>;
  main_contrast: string | null;
  conclusion: string;
  warnings: string[];
  drift: Record<string, Contrast>;
  positions: Positions[];
  prediction_reliability: { frozen: Record<string, Axes<Maybe>>; refit: Axes<Maybe> };
  site_curve: { sites: number; accuracy: Axes<Spread>; shifts: Record<string, Axes<Spread>> }[];
  geometry: Record<string, Record<"median_site_stability" | "cka" | "cka_ceiling" | "cka_debiased" | "cka_debiased_ceiling", Maybe>>;
  tolerance: Record<string, { pairs: Record<string, Record<"raw" | "reliability" | "corrected", Maybe>> }>;
  decay: Record<string, { population: { tau_ms: Maybe; r2: Maybe }; sites: object; median_tau_ms: Maybe }>;
}
interface ReportData { topics: Topics; analysis: Analysis | null; no_analysis: string | null; settings: string; version: string }
