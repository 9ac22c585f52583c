/** The forest as one page that loads nothing and runs no script. */
import { day, hour, iso, minute, relative } from '../api/time.ts';
import { firstFew } from '../api/words.ts';
import { describeRest, sharesOf, type Branch, type Forest, type Notice } from './forest.ts';
import { describeSigner } from './pod-signers.ts';
import { operatorKind } from './survey.ts';

const text = (value: string): string =>
  value.replace(/[&<>"'\p{Cc}\p{Bidi_Control}]/gu, (mark) => (/[&<>"']/.test(mark) ? `&#${mark.charCodeAt(0)};` : ' '));

const style = `
:root { color-scheme: light dark; --ink: #1b2230; --faint: #596275; --paper: #fff; --line: #dde1e8; --fine: #19774a; --rotating: #2a5fc4; --warning: #915c00; --fault: #c22b2b; }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e8ef; --faint: #9aa4b5; --paper: #14181f; --line: #303846; --fine: #52c48c; --rotating: #80aaff; --warning: #e5b04d; --fault: #ff8585; } }
body { font: 14px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper); max-width: 76rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; margin: 0; } h2 { font-size: 1rem; margin: 1.5rem 0 .5rem; } p { margin: .25rem 0; }
.faint, .head, summary { color: var(--faint); } summary { cursor: pointer; padding: .25rem 0; }
.fine { --tone: var(--fine); } .rotating { --tone: var(--rotating); } .warning { --tone: var(--warning); } .fault { --tone: var(--fault); }
.notice { border-left: 3px solid var(--tone); padding-left: .75rem; margin: .5rem 0; } .notice b, .state { color: var(--tone); }
ul { list-style: none; margin: 0; padding: 0; } ul ul { margin-left: .4rem; padding-left: .9rem; border-left: 1px solid var(--line); }
.row { display: grid; grid-template-columns: minmax(8rem, 1fr) 5.5rem 6rem 5rem 5rem min(36vw, 28rem); gap: .75rem; align-items: center; min-height: 1.9rem; }
li > .row:hover { background: color-mix(in srgb, var(--line) 40%, transparent); } .ca { font-weight: 600; }
.life, .line { position: relative; } .life { height: .5rem; border-radius: .25rem; background: linear-gradient(to right, var(--tone) var(--used), var(--line) var(--used)); }
.line { align-self: stretch; background: var(--ticks); } .line span { position: absolute; translate: -50%; top: .4rem; font-size: .75rem; white-space: nowrap; } .head .line { background: none; }
.line b { position: absolute; top: calc(50% - .25rem); height: .5rem; border-radius: 0 .25rem .25rem 0; background: var(--tone); opacity: .55; }
i { position: absolute; top: calc(50% - .45rem); height: .9rem; width: 2px; background: var(--ink); }
@media (max-width: 56rem) { .row { grid-template-columns: minmax(5rem, 1fr) 4.5rem 4.5rem 34vw; } .row > :is(:nth-child(3), :nth-child(5)), .line span:nth-child(even) { display: none; } }
@media (max-width: 36rem) { .row { grid-template-columns: 1fr 4rem 40vw; gap: 0 .5rem; padding: .2rem 0; } .row > :first-child { grid-column: 1 / -1; } }`;

const ticks = {
  '1h': hour,
  '1d': day,
  '1w': 7 * day,
  '1mo': 30 * day,
  '3mo': 91 * day,
  '1y': 365 * day,
  '10y': 3652 * day,
  '100y': 36_525 * day,
};
const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;
const shownAtFirst = 12;

/** The rest is folded away, where the browser's search still finds it. */
function folded<Item>(items: Item[], render: (items: Item[]) => string, describe: (rest: Item[]) => string): string {
  if (items.length <= 2 * shownAtFirst) return render(items);
  const rest = items.slice(shownAtFirst);
  return `${render(items.slice(0, shownAtFirst))}<details><summary>${describe(rest)}</summary>${render(rest)}</details>`;
}

function notices(heading: string, all: Notice[]): string {
  const one = (notice: Notice): string =>
    `<p class="notice ${notice.level}"><b>${text(firstFew(notice.names))}: ${text(notice.reason)}</b><br>${text(notice.message)}</p>`;
  return all.length > 0
    ? `<h2>${heading}</h2>${folded(
        all,
        (some) => some.map(one).join('\n'),
        (rest) => `${rest.length} more`,
      )}`
    : '';
}

export function pageOf(
  { tops, notices: all, signers, summary, stale, now }: Forest,
  errors: string[],
  note = '',
): string {
  const latest = (branches: Branch[]): number =>
    branches.reduce((most, { notAfter, children }) => Math.max(most, notAfter || 0, latest(children)), 0);
  // Logarithmic, or a root of ten years would leave no room to see a leaf of ten days.
  const scale = (ahead: number): number => Math.log1p(Math.max(ahead, 0) / (20 * minute));
  const end = 1.04 * scale(Math.max(latest(tops) - now, day));
  const at = (time: number): string => percent(scale(time - now) / end);
  const marks = Object.entries(ticks).flatMap(([label, ahead]) =>
    scale(ahead) < end ? [{ label, left: at(now + ahead) }] : [],
  );
  const grid = marks.map(({ left }) => `linear-gradient(var(--line) 0 0) ${left} / 1px no-repeat`).join();

  const when = (time: number): string =>
    time ? `<time datetime="${iso(time)}" title="${iso(time)}">${relative(time, now)}</time>` : '<span></span>';
  const row = (branch: Branch): string => {
    const { name, level, notAfter, renewal, children } = branch;
    const { used, due } = sharesOf(branch, now);
    const mark = (left: string): string => (renewal ? `<i style="left:${left}"></i>` : '');
    return [
      `<li><div class="row ${level}"><span${children.length > 0 ? ' class="ca"' : ''}>${text(name)}</span>`,
      `<span class="state">${text(branch.state)}</span>`,
      Number.isNaN(used)
        ? '<span></span>'
        : `<span class="life" style="--used:${percent(used)}">${mark(percent(due))}</span>`,
      `${when(notAfter)}${when(renewal)}<span class="line">${notAfter ? `<b style="width:${at(notAfter)}"></b>${mark(at(renewal))}` : ''}</span></div>`,
      `${list(children)}</li>`,
    ].join('');
  };
  const list = (branches: Branch[]): string =>
    branches.length > 0
      ? folded(
          branches,
          (some) => `<ul>${some.map(row).join('\n')}</ul>`,
          (rest) => describeRest(rest, stale),
        )
      : '';
  const manifests = errors.map((message): Notice => ({
    level: 'fault',
    names: ['Manifests'],
    reason: 'Invalid',
    message,
  }));

  const problems = all.filter(({ level }) => level !== 'rotating');
  const isFirst = ({ names }: Notice): boolean => names[0] === operatorKind;

  return `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Perennial: ${summary}</title><style>${style}\nbody { --ticks: ${grid}; }</style></head>
<body><h1>${summary}</h1><p class="faint">As of ${iso(now)}. A bar on the timeline ends at expiry, and its mark is the renewal. ${text(note)}</p>
${notices('Problems', [...problems.filter(isFirst), ...manifests, ...problems.filter((one) => !isFirst(one))])}
${notices(
  'Under way',
  all.filter(({ level }) => level === 'rotating'),
)}
<h2>From root to leaf</h2>
<div class="row head"><span>Name</span><span>State</span><span>Lifetime</span><span>Expires</span><span>Renews</span><span class="line">${marks.map(({ label, left }) => `<span style="left:${left}">${label}</span>`).join('')}</span></div>
${list(tops)}
${signers.length > 0 ? '<h2>Pods</h2>' : ''}${signers.map((signer) => `<p>${text(describeSigner(signer))}</p>`).join('')}
</body></html>
`;
}
