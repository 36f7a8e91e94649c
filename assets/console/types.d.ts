// What the modules pass around. The messages are those of proto/ as JSON, with the fields that the console reads.

export interface Score {
  wgc: number;
  wac: number;
  log_likelihood_ratio: number;
  threshold: number;
  speech_seconds: number;
}

export interface Decision extends Score {
  call_id: string;
  speaker_id: string;
  outcome: string;
  reason: string;
  fraudster_id: string;
  decision_id: string;
  mark: string;
  audio_doubt: string;
  policy?: { name: string };
  attempts_left?: number;
  unlock_time?: string;
}

export interface AuditEvent {
  event_id: string;
  event_time: string;
  action: string;
  speaker_id: string;
  call_id: string;
  detail: string;
  actor: string;
  note: string;
  decision?: Decision;
  alert?: Alert;
}

export interface Fraudster {
  fraudster_id: string;
  create_time: string;
}

export interface Alert {
  kind: string;
  detail: string;
  audio_seconds: number;
}

export interface Started {
  policy: { false_accept_rate: number };
  shadow: boolean;
}

export interface Speaker {
  speaker_id: string;
  speech_seconds: number;
  state: string;
  enroll_time?: string;
  lock_time?: string;
  unlock_time?: string;
}

export interface Bundle {
  bundle_version: string;
  active: boolean;
  create_time: string;
  recipe: string;
  training_speakers: number;
  adaptation_speakers: number;
  has_network: boolean;
}

export interface Responses {
  "Verifier/Verify": { started?: Started; score?: Score; decision?: Decision; alert?: Alert };
  "Verifier/ListDecisions": object;
  "Verifier/ControlCall": object;
  "Trainer/RecordConsent": object;
  "Trainer/GetJob": object;
  "Trainer/MarkDecision": object;
  "Trainer/LockSpeaker": object;
  "Trainer/UnlockSpeaker": object;
  "Trainer/AddFraudster": object;
  "Trainer/DeleteFraudster": object;
  "Trainer/ListFraudsters": { fraudsters: Fraudster[]; next_page_token: string };
  "Trainer/Enroll": { speaker: Speaker; other_voice_seconds: number; same_voice_speaker_id: string };
  "Trainer/GetSpeaker": { speaker: Speaker };
  "Trainer/ListSpeakers": { speakers: Speaker[]; next_page_token: string };
  "Trainer/ListAuditEvents": { events: AuditEvent[]; next_page_token: string };
  "Trainer/ListBundles": { bundles: Bundle[]; next_page_token: string };
}

export type Samples = Float32Array<ArrayBuffer>;

/** One channel of audio. */
export interface Source {
  sampleRate: number;
  chunks: AsyncIterable<Samples>;
  /** Ends the chunks. It may be called again. */
  stop(): void;
}

/** For each role, why the user cannot act in it. Empty where they can. */
export type Bars = Record<"verify" | "enrol" | "review" | "admin", string>;

export type Tone = "good" | "bad" | "unsure" | "busy" | "plain";
