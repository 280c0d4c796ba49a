/** What `doctor` finds out about a server. */

import type { Api, CheckedApi } from './apis.ts';
import type { DialectName } from './settings.ts';

export type Feature =
  CheckedApi | 'usage' | 'cached_tokens' | 'forced_length' | 'logprobs' | 'tools' | 'metrics';

export interface FeatureResult {
  /** A feature is unknown if the server's answers show neither that it is there nor that it is not. */
  status: 'present' | 'missing' | 'unknown';
  /** What the server answered. */
  seen: string;
  /** The figures and checks that a missing feature costs. */
  lost?: string;
  /** How to bring a missing feature back, or to do without it. */
  remedy?: string;
}

export interface Diagnosis {
  url: string;
  /** Whether at least one API gives a reply without a fault. */
  measurable: boolean;
  /** These APIs answered a request. */
  apis: Api[];
  /** The name is absent if the engine was not recognised, and the version if it tells none. */
  engine: { name?: string; version?: string; checked_version?: string; dialect: DialectName };
  model: string;
  context_tokens?: number;
  features: Record<Feature, FeatureResult>;
}
