/** Brings the server's cache into a state, and says by the server's own report whether a prompt met that state. */

import { randomUUID } from 'node:crypto';
import { inParallel } from '../../core/base/parallel.ts';
import { seededRandom } from '../../core/base/random.ts';
import { formatCount } from '../../core/format/numbers.ts';
import type { CacheState } from '../../core/schema/checks.ts';
import type { RecordedPrompt } from '../../core/schema/reference.ts';
import type { Answer } from '../../measure/apis/answer.ts';
import { ENGINES } from '../../measure/engines/engines.ts';
import { countedCachedIn } from '../../measure/metrics/cache-counters.ts';
import type { Scrape } from '../../measure/transport/prometheus.ts';
import { inputTokensOf, questionOf } from './ask-once.ts';
import type { Client } from './client.ts';
import { randomWords } from './long-prompts.ts';
import { inputOf } from './prompts.ts';

/** A hit on the template alone shows nothing, so this share of a prompt must come from the cache. */
const LEAST_HIT_SHARE = 0.5;

/** Several at once also reach every slot of a server that caches by slot. */
const EVICTIONS_AT_ONCE = 8;

export class CacheUse {
  readonly key = randomUUID();
  /** For each prompt, this says whether it hit the cache. It is absent if the server did not tell. */
  readonly hits = new Map<RecordedPrompt, boolean | undefined>();
  #wasCached = false;
  readonly #client: Client;
  readonly #scrape: () => Promise<Scrape | undefined>;

  constructor(client: Client, scrape: () => Promise<Scrape | undefined>) {
    this.#client = client;
    this.#scrape = scrape;
  }

  fill(recorded: RecordedPrompt): Promise<Answer> {
    const question = questionOf(recorded, 1, this.#client);
    return this.#client.answer({ ...question, wantsLogprobs: false, cacheKey: this.key });
  }

  /** Sends the prompts, and then other text in pieces as long as the longest of them, which is known to fit. */
  async evict(prompts: RecordedPrompt[], tokens: number): Promise<void> {
    for (const recorded of prompts) await this.fill(recorded);
    const longest = prompts.reduce((a, b) => (b.prompt.length > a.prompt.length ? b : a));
    await this.watch(longest, () => this.fill(longest));
    this.#wasCached = this.hits.get(longest) === true;
    const words = Math.max(16, Math.floor(0.8 * longest.prompt.split(/\s+/).length));
    const random = seededRandom(this.key);
    let sent = 0;
    await inParallel(Array.from({ length: EVICTIONS_AT_ONCE }), EVICTIONS_AT_ONCE, async () => {
      while (sent < tokens) {
        sent += words;
        const input = inputOf(randomWords(words, random), longest.messages !== undefined);
        const { usage } = await this.#client.answer({ ...input, maxTokens: 1, cacheKey: this.key });
        sent += (usage?.input ?? words) - words;
      }
    });
  }

  /** Many engines leave cached tokens out of their usage, so their counters are read around the request. */
  async watch(recorded: RecordedPrompt, ask: () => Promise<Answer>): Promise<void> {
    const before = await this.#scrape();
    const { usage } = await ask();
    const input = usage?.input ?? inputTokensOf(recorded) ?? 0;
    const after = usage?.cached === undefined && before ? await this.#scrape() : undefined;
    const cached = usage?.cached ?? (before && after && countedCachedIn([before, after], input));
    this.hits.set(
      recorded,
      cached === undefined ? undefined : cached > 0 && cached >= LEAST_HIT_SHARE * input,
    );
  }

  /** Says why the prompts do not show this state. More than half of them must have been in it. */
  doubtAbout(state: CacheState): string | undefined {
    const all = [...this.hits.values()];
    const met = all.filter((isHit) => isHit === (state !== 'evicted')).length;
    if (met > all.length / 2 && (state === 'warm' || this.#wasCached)) return undefined;
    const { title, flags } = ENGINES[this.#client.subject.dialect];
    if (all.every((isHit) => isHit === undefined)) {
      const remedy = flags?.cachedTokens ? ` Start ${title} with ${flags.cachedTokens}.` : '';
      return `Neither usage nor metrics told cached tokens, so no prompt is known to be ${state}.${remedy}`;
    }
    if (state !== 'warm' && !this.#wasCached)
      return `The server reported no cache hit before the eviction, so no prompt was ${state}.`;
    const share = `${formatCount(met)} of ${formatCount(all.length)} prompts`;
    return {
      warm: `The server reported a cache hit for only ${share} that it had just seen. Turn its cache on, or record longer prompts with lengths.`,
      evicted: `Only ${share} had left the cache. Raise evict-tokens, or check offloaded if a second tier holds them.`,
      offloaded: `After the eviction, the server reported a cache hit for only ${share}. Check that it offloads, and that evict-tokens fits in the second tier.`,
    }[state];
  }
}
