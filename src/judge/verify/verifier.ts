/** Checks the answers of one trial: its sentinels, and the replies of its load. */

import { omit } from 'es-toolkit';
import { ServerError } from '../../core/base/errors.ts';
import { withoutQuotes } from '../../core/base/private-text.ts';
import type { Controls } from '../../core/schema/events.ts';
import { hashOf } from '../../core/schema/fingerprint.ts';
import type { Reference } from '../../core/schema/reference.ts';
import { isOpenLoop } from '../../core/schema/settings.ts';
import { WRONG_ANSWERS, type WrongAnswer } from '../../core/schema/verification.ts';
import type { Finished } from '../../measure/load/protocol.ts';
import type { Observation, VerifyingObserver } from '../../measure/trial/observer.ts';
import type { TrialPlan } from '../../measure/trial/trial.ts';
import { Markers } from '../../measure/workload/markers.ts';
import { replay, sentinelClient } from './clients.ts';
import { describeLeak, LoadReplies, MAX_SHOWN, MAX_TEXT } from './load-replies.ts';
import { type SentinelReply, SentinelSender } from './sentinel-sender.ts';
import {
  recordSentinels,
  type Sentinels,
  sentinelsIn,
  TOP_K,
  writeSentinels,
} from './sentinels.ts';
import { verdictOf } from './verdict.ts';

export interface VerifierPlan extends Pick<TrialPlan, 'settings' | 'target' | 'workload'> {
  salt: string;
  reference?: Reference;
  command?: string;
  /** Gives the user's own text that the run has sent so far. */
  privateTexts(): Iterable<string>;
}

export class Verifier implements VerifyingObserver {
  readonly markers: Markers;
  readonly traffic = { sent: 0, ok: 0, peakInFlight: 0, input: 0, output: 0, cached: 0 };
  readonly #plan: VerifierPlan;
  readonly #controls: Controls;
  readonly #replies: LoadReplies;
  readonly #cut = new AbortController();
  readonly #wrongSentinels: WrongAnswer[] = [];
  #sentinels: Sentinels | undefined;
  #sender: SentinelSender | undefined;
  #obstacle: string | undefined;
  #inFlight = 0;
  #elapsedMs = 0;

  constructor(plan: VerifierPlan, controls: Controls) {
    this.#plan = plan;
    this.#controls = controls;
    this.markers = new Markers(plan.salt, plan.target.calibration);
    this.#replies = new LoadReplies(this.markers);
  }

  async start(): Promise<void> {
    const { settings, target, workload, reference, salt } = this.#plan;
    const { body, api } = settings.request;
    const signal = AbortSignal.any([this.#controls.signal, this.#cut.signal]);
    const client = sentinelClient(target, body, reference?.top_k ?? TOP_K, signal);
    this.#controls.emit({ kind: 'activity', activity: 'recording', source: 'the idle server' });
    try {
      const written = writeSentinels(
        target,
        workload.usualInputTokens,
        this.markers,
        api === 'chat',
      );
      const sentinels = reference ? sentinelsIn(reference) : await recordSentinels(written, client);
      const onReply = (reply: SentinelReply): void => this.#onSentinel(reply);
      const sender = new SentinelSender(sentinels, client, hashOf([salt]), this.traffic, onReply);
      await sender.fillCache();
      [this.#sentinels, this.#sender] = [sentinels, sender];
    } catch (error) {
      // The trial goes on, and reports an interruption itself.
      if (!(error instanceof ServerError) && !signal.aborted) throw error;
      this.#obstacle = error instanceof ServerError ? error.message : 'The trial was interrupted.';
    }
  }

  onFinished(finished: Finished[], inFlight: number, elapsedMs: number): void {
    const { load, verify } = this.#plan.settings;
    const moment = {
      in_flight: Math.max(inFlight, this.#inFlight, 1),
      at_ms: Math.round(elapsedMs),
    };
    [this.#inFlight, this.#elapsedMs] = [inFlight, elapsedMs];
    for (const { record, answered } of finished)
      if (answered) this.#replies.read({ ...answered, ...moment, record });
    // A closed loop with nothing in flight has ended, and a sentinel would then meet an idle server.
    const share = inFlight > 0 || isOpenLoop(load) ? (verify?.share ?? 0) : 0;
    this.#sender?.keepPace(share, finished.length, inFlight);
  }

  async stop(): Promise<void> {
    await this.#sender?.settle(() => this.#cut.abort());
  }

  async finish(): Promise<Observation> {
    const { target, command, privateTexts } = this.#plan;
    const { wrong, collapses } = await this.#replies.conclude(
      target.wire.shape.fields.temperature === 0,
      (reply) =>
        replay(target, { ...reply, maxTokens: reply.record.planned.output }, this.#controls.signal),
    );
    // A wrong answer may hold any other request's text, so no text is kept once the run has sent the user's own.
    const [firstPrivate] = privateTexts();
    const stored = (one: WrongAnswer): WrongAnswer =>
      firstPrivate === undefined ? one : omit(one, ['prompt', 'expected', 'answer']);

    const error = this.#obstacle ?? this.#sender?.lastError;
    const verification = verdictOf({
      sender: this.#sender,
      sentinels: this.#sentinels,
      replies: this.#replies.counts,
      collapses,
      wrong: [...this.#wrongSentinels, ...wrong].map(stored),
      error: error && withoutQuotes(error, privateTexts()),
      command,
    });
    const message = `The server gave wrong answers, so its speed shows nothing. ${verification.message}`;
    const isWrong = verification.outcome === 'failed';
    const findings = isWrong
      ? [{ code: WRONG_ANSWERS, severity: 'invalid', message } as const]
      : [];
    return { metrics: {}, samples: [], findings, verification };
  }

  #onSentinel({ sentinel, answer, mayBeCached, fault, inFlight }: SentinelReply): void {
    const owner = this.markers.findOther(answer.text, sentinel.markerIndex);
    if (owner !== undefined) this.#replies.counts.leaked++;
    const reason = owner === undefined ? fault : describeLeak(owner, this.markers);
    if (!reason || this.#wrongSentinels.length >= MAX_SHOWN) return;
    this.#wrongSentinels.push({
      kind: owner === undefined ? 'sentinel' : 'leak',
      request: `a sentinel (${sentinel.name}, ${mayBeCached ? 'cached' : 'not cached'})`,
      reason,
      in_flight: inFlight,
      at_ms: Math.round(this.#elapsedMs),
      prompt: sentinel.recorded.prompt.slice(-MAX_TEXT),
      expected: sentinel.recorded.text.slice(0, MAX_TEXT),
      answer: answer.text.slice(0, MAX_TEXT),
    });
  }
}
