import { compact } from 'es-toolkit';
import { formatCount } from '../../core/format/numbers.ts';
import type { Diagnosis, Feature, FeatureResult } from '../../core/schema/diagnosis.ts';
import { type Section, section, type Tone, words } from './section.ts';

const LABELS: Record<Feature, string> = {
  chat: 'Chat API',
  completions: 'Completions API',
  usage: 'Usage',
  cached_tokens: 'Cached tokens',
  forced_length: 'Forced lengths',
  logprobs: 'Logprobs',
  tools: 'Tools',
  metrics: 'Metrics',
};

const TONES: Record<FeatureResult['status'], Tone> = {
  present: 'good',
  missing: 'warn',
  unknown: 'quiet',
};

export function diagnosisSection(diagnosis: Diagnosis): Section {
  const { url, engine, model, context_tokens: context } = diagnosis;
  const features = Object.entries(diagnosis.features) as [Feature, FeatureResult][];
  const name = engine.name
    ? `${engine.name} ${engine.version ?? '(it tells no version)'}`
    : 'An unknown engine';
  const isOtherVersion =
    engine.checked_version && !engine.version?.startsWith(engine.checked_version);
  return section(`${name} at ${url}`, {
    about: compact([
      context ? `${model}, with a context of ${formatCount(context)} tokens` : model,
      diagnosis.apis.length > 0 && `APIs: ${diagnosis.apis.join(', ')}`,
      engine.version &&
        isOtherVersion &&
        `tokendyno was checked against ${engine.checked_version}.`,
    ]),
    columns: [words('Feature'), words('Seen'), words('Status')],
    rows: features.map(([feature, { status, seen }]) => ({
      // The note below the table has what was seen of a missing feature, which may be a long error.
      values: [LABELS[feature], status === 'missing' ? 'see below' : seen, status],
      tone: TONES[status],
    })),
    notes: features
      .filter(([, { status }]) => status === 'missing')
      .map(([feature, { seen, lost, remedy }]) => ({
        tone: 'warn',
        label: 'missing',
        heading: LABELS[feature],
        message: compact([`Seen: ${seen.replace(/\.$/, '')}.`, lost, remedy]).join(' '),
      })),
  });
}

export function describeOutcome({ measurable, features, apis }: Diagnosis): string {
  if (!measurable) return 'This server cannot be measured: no API streams a reply without a fault.';
  return features.chat.status === 'present'
    ? 'This server can be measured.'
    : `This server can be measured, with --api ${apis[0]}.`;
}
