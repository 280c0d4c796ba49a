import { formatNumber } from '../../src/core/format/numbers.ts';
import { loadInWords } from '../../src/core/format/words.ts';
import { cheapestAt, type Ranking, type Unranked } from '../../src/report/site/cheapest.ts';
import type { Point } from '../../src/report/site/points.ts';
import { readTypedNumber } from '../../src/report/site/typed-number.ts';
import { numbers, words } from '../../src/report/tables/section.ts';
import type { Choices } from '../address.ts';
import { Field } from '../parts/controls.tsx';
import { hrefToCell, standingOf, toneOf } from '../parts/curve-chart.tsx';
import { Badge, Card, Table } from '../parts/text.tsx';
import type { Drawing } from './drawing.ts';
import { distinct } from './view.ts';

const BASES: Record<Ranking['basis'], string> = {
  cost: '',
  gpu: 'Without prices, every GPU is taken to cost the same.',
  server: 'Without a gpus label, every server is taken to cost the same.',
};

const REASONS: Record<Exclude<Unranked['reason'], 'untrusted'>, string> = {
  'no-figures': 'no such figures',
  'no-gpus': 'no gpus label',
  'no-price': 'no price',
  'too-slow': 'too slow',
};

const EXAMPLES = {
  speed: '50 or 1,000',
  price: '2.50 or $2.50',
};

function verdictOf({ basis, ranked: [best], unranked }: Ranking): string {
  const isPartial = unranked.some(({ reason }) => reason === 'no-gpus' || reason === 'no-price');
  if (!best) return isPartial ? 'no labelled server is fast enough' : 'no server is fast enough';
  const hasFailed = best.reading.from.some(({ point }) => point.hasFailedSince);
  const hasMissed = best.reading.from.some(({ point }) => point.slo?.isMet === false);
  return [
    best.name,
    basis === 'server' ? ' serves most' : ' is cheapest',
    isPartial ? ` of those with a ${basis === 'cost' ? 'price' : 'gpus label'}` : '',
    hasMissed ? ', going by a load that missed its SLO' : '',
    hasFailed ? ', but has failed since' : '',
  ].join('');
}

function rowsOf({ ranked, unranked }: Ranking) {
  const best = ranked[0]?.reading.y ?? 0;
  return [
    ...ranked.map(({ name, reading }) => {
      const from = reading.from.map(({ point }) => point);
      const doubted = from.find((point) => toneOf(point) === 'warn') ?? (from[0] as Point);
      const times = Math.max(reading.y / best, best / reading.y);
      return {
        values: [
          name,
          formatNumber(reading.y),
          `${times.toFixed(2)}×`,
          from.map(({ load }) => loadInWords(load)).join(' to '),
          standingOf(doubted),
        ],
        tone: toneOf(doubted),
        href: hrefToCell(doubted),
      };
    }),
    ...unranked.map(({ name, reason, point }) =>
      reason === 'untrusted'
        ? {
            values: [name, '-', '-', '-', standingOf(point)],
            tone: toneOf(point),
            href: hrefToCell(point),
          }
        : { values: [name, '-', '-', '-', REASONS[reason]], tone: 'quiet' as const },
    ),
  ];
}

interface Props {
  drawing: Drawing;
  speed: number;
  choices: Choices;
}

export function Cheapest({ drawing: { points, chosen, nameOf }, speed, choices }: Props) {
  const ranking = cheapestAt(
    speed,
    points,
    chosen.y.startsWith('total') ? 'total' : 'output',
    nameOf,
  );
  const price = readTypedNumber(choices.price ?? '', 'price');
  const unread = (['speed', 'price'] as const).filter(
    (name) => choices[name] && !readTypedNumber(choices[name], name),
  );
  const models = distinct(points.map(({ model }) => model));
  const about = [
    "Read off each server's frontier, between its measured points.",
    BASES[ranking.basis],
    price && ranking.basis === 'cost' && `A GPU-hour without a labelled price costs ${price}.`,
    models.length > 1 &&
      `These are ${models.length} different models; choose one to compare like with like.`,
  ];
  return (
    <Card
      title={`At ${speed} tokens/s per user, ${verdictOf(ranking)}`}
      about={about.filter(Boolean).join(' ')}
    >
      <div class="controls">
        <Field
          label="Tokens/s per user"
          name="speed"
          value={choices.speed}
          hint={String(speed)}
          isNumber
        />
        {(ranking.basis !== 'server' || choices.price) && (
          <Field
            label="Price of a GPU-hour, where none is labelled"
            name="price"
            value={choices.price}
            isNumber
          />
        )}
      </div>
      {unread.map((name) => (
        <p key={name} role="alert">
          <Badge tone="bad">not used</Badge> "{choices[name]}" is not a {name}. Write one number
          above 0, like {EXAMPLES[name]}.
        </p>
      ))}
      <Table
        columns={[
          words('Server'),
          numbers(ranking.y.label),
          numbers('Cost against the best'),
          words('At load'),
          words('Verdict'),
        ]}
        rows={rowsOf(ranking)}
      />
    </Card>
  );
}
