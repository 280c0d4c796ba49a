/** Turns outlines into the conversations that load threads play, each for its own API and model. */

import { memoize, uniq } from 'es-toolkit';
import type { JsonObject } from '../../core/base/json.ts';
import { type Random, seededRandom } from '../../core/base/random.ts';
import { API_TRAITS } from '../../core/schema/apis.ts';
import {
  type Conversation,
  countImages,
  type Turn,
  textOf,
} from '../../core/schema/conversation.ts';
import {
  describeForm,
  formOf,
  type RequestForm,
  type RequestKind,
} from '../../core/schema/request-kind.ts';
import type { RequestShape } from '../../core/schema/request-shape.ts';
import type { RequestSettings } from '../../core/schema/settings.ts';
import { API_DEFINITIONS } from '../apis/apis.ts';
import { keyOf, type Service, settingsOn } from '../server/services.ts';
import type { Target } from '../server/target.ts';
import { type Additions, shapeRequests } from '../transport/request.ts';
import { serialise } from '../transport/serialise.ts';
import { withImageData } from '../workload/dataset/image-files.ts';
import { type Filler, idFiller, idsIn, randomFiller } from '../workload/filler.ts';
import { drawImage, withImages } from '../workload/images.ts';
import type { Content, Scheduled } from '../workload/outline.ts';
import { type Wording, Writer, type WriterSettings } from '../workload/writer.ts';
import { loggedFields, serialiseLogged } from './replay.ts';

export interface Composition extends WriterSettings {
  kinds: RequestKind[];
  request: RequestSettings;
  target: Pick<Target, 'wire' | 'calibration' | 'services'>;
  filler: Filler;
}

/** What all conversations of one kind share. */
interface Destination extends Wording {
  form: RequestForm;
  groups: Conversation['groups'];
  shapeWith(additions?: Additions): RequestShape;
  /** This is absent if the requests have the cell's own shape. */
  shapeFor(content: Content | undefined): RequestShape | undefined;
}

/** A load thread would take a millisecond to serialise a request of this many tokens. */
const LARGE_TOKENS = 32_000;

export class Composer {
  readonly #composition: Composition;
  readonly #writer: Writer;
  readonly #random: Random;
  readonly #destinationOf = memoize((kind: RequestKind) => this.#findDestination(kind));

  constructor(composition: Composition) {
    const { request, target, salt, stream = 0 } = composition;
    this.#composition = { ...composition, request: settingsOn(target.services, request) };
    this.#writer = new Writer(composition);
    this.#random = seededRandom(salt, 'images', stream);
  }

  /** Records what a conversation will leave in the server's cache when another host sends it. */
  pass(outline: Scheduled): void {
    this.#writer.pass(outline, this.#destinationOf(outline.kind));
  }

  compose(outline: Scheduled): Conversation {
    const { kind, content, logged } = outline;
    const destination = this.#destinationOf(kind);
    const conversation = this.#writer.write(outline, destination);
    conversation.groups = destination.groups;
    conversation.shape = destination.shapeFor(content);
    const { play, turns } = outline;
    if (play) return { ...conversation, play: { ...play, to: play.from + turns.length } };
    if (kind.uses.includes('ids')) conversation.turns = conversation.turns.map(withIds);
    if (kind.uses.includes('images') && !logged) this.#addImages(conversation, content);

    const [first] = conversation.turns as [Turn];
    if (logged) {
      const fields = loggedFields(logged, kind, destination.form, this.#composition.request);
      conversation.shape = destination.shapeWith({ fields, isLimit: first.isLimit });
      first.images = countImages(first.messages) || undefined;
    }
    if (!logged && !first.images && first.inputTokens < LARGE_TOKENS) return conversation;

    const { shape = this.#composition.target.wire.shape } = conversation;
    conversation.firstRequest = logged
      ? serialiseLogged(shape, logged, kind, conversation, {
          tag: this.#writer.tagOf(outline),
          overrides: this.#composition.request.body,
        })
      : serialise(shape, first.messages, first.outputTokens, conversation);
    const isNeededAgain = conversation.turns.length > 1 || this.#composition.markers;
    if (!isNeededAgain) first.messages = [];
    return conversation;
  }

  #addImages({ turns }: Conversation, content: Content | undefined): void {
    const { count = 0, width = 0, height = 0 } = content?.images ?? {};
    for (const [at, turn] of turns.entries()) {
      const urls = Array.from({ length: at === 0 ? count : 0 }, () =>
        drawImage(width, height, this.#random),
      );
      const last = turn.messages.length - 1;
      turn.messages = turn.messages
        .map(withImageData)
        .map((message, index) =>
          index === last && urls.length > 0 ? withImages(message, urls) : message,
        );
      turn.images = countImages(turn.messages) || undefined;
      if (!turn.images) continue;
      turn.leastInputTokens ??= turn.inputTokens;
      turn.isEstimated = true;
    }
  }

  #findDestination(kind: RequestKind): Destination {
    const { kinds, request, target, filler } = this.#composition;
    const { wire, services } = target;
    const form = formOf(kind, request);
    const service = services.byKey[keyOf(form)] as Service;
    const { api, isStreamed } = form;
    const shapeWith = ({ fields, isLimit }: Additions = {}): RequestShape =>
      shapeRequests(
        wire.endpoint,
        services.dialect,
        service.model,
        { ...request, api, stream: isStreamed },
        service.refused,
        {
          fields: { ...fields, ...service.fields },
          isLimit,
        },
      );
    const isOwn =
      api === wire.shape.api && isStreamed === wire.shape.isStreamed && form.model === undefined;
    const formatOf = ({ format }: Content = {}): JsonObject | undefined =>
      format && API_DEFINITIONS[api].formatFields?.(format.schema);

    const forms = kinds.map((other) => formOf(other, request));
    const hasSeveral = (nameOf: (one: RequestForm) => unknown): boolean =>
      uniq(forms.map(nameOf)).length > 1;
    const modelOf = (one: RequestForm): string | undefined =>
      one.model ?? services.byKey[keyOf(one)]?.model;
    const groups = {
      api: hasSeveral(describeForm) ? describeForm(form) : undefined,
      model: hasSeveral(modelOf) ? modelOf(form) : undefined,
    };
    return {
      form,
      groups: groups.api || groups.model ? groups : undefined,
      filler: kind.uses.includes('ids')
        ? idFiller(service.idTokens ?? 0)
        : fillerOf(service, filler, target),
      hasQuery: API_TRAITS[api].hasQuery,
      shapeWith,
      shapeFor: memoize((content: Content | undefined) =>
        isOwn && !content?.format ? undefined : shapeWith({ fields: formatOf(content) }),
      ),
    };
  }
}

/** A service with the same vocabulary differs only in its template. */
function fillerOf({ calibration }: Service, usual: Filler, target: Composition['target']): Filler {
  const isAlike = String(calibration.words) === String(target.calibration.words);
  return isAlike ? { ...usual, baseTokens: calibration.baseTokens } : randomFiller(calibration);
}

function withIds(turn: Turn): Turn {
  const messages = turn.messages.map((message) => ({
    role: 'user',
    content: '',
    ids: idsIn(textOf(message)),
  }));
  return { ...turn, messages };
}
