/** The forest on a terminal. */
import { relative } from '../api/time.ts';
import { firstFew } from '../api/words.ts';
import { describeRest, sharesOf, type Branch, type Forest, type Notice, type Tone } from '../reports/forest.ts';
import { describeSigner } from '../reports/pod-signers.ts';
import { paint, width, wrap, type Colour } from './terminal.ts';

const colourOf: Record<Tone, Colour> = { fault: 'red', warning: 'yellow', rotating: 'yellow', fine: 'green' };
const barWidth = 15;
const columns = (bar: string, expires: string, renews: string, state: string): string =>
  `  ${bar}  ${expires.padEnd(9)} ${renews.padEnd(9)} ${state}`;
const besideName = columns(' '.repeat(barWidth), '', '', 'not Ready').length;
/** Up to this many Certificates, all are shown. */
const screenful = 40;
const mostNotices = 8;

function bar(branch: Branch, now: number): string {
  const { used, due } = sharesOf(branch, now);
  if (Number.isNaN(used)) return ' '.repeat(barWidth);
  const [filled, mark] = [Math.round(used * barWidth), Math.min(Math.round(due * barWidth), barWidth - 1)];
  const cells = '█'.repeat(filled) + `${'░'.repeat(mark)}│`.padEnd(barWidth, '░').slice(filled);
  return paint(cells.slice(0, filled), colourOf[branch.level]) + paint(cells.slice(filled), 'dim');
}

interface Row {
  lead: string;
  name: string;
  branch?: Branch;
}

/** Each level shows fewer than the one above it, so that the whole stays near a screenful. */
function rowsOf(branches: Branch[], most: number, stale: boolean, indent?: string): Row[] {
  const shown = branches.length > most + 1 ? branches.slice(0, most) : branches;
  const rest = branches.slice(shown.length);
  const leadOf = (last: boolean): string => (indent === undefined ? '' : indent + (last ? '└─ ' : '├─ '));
  const rows = shown.flatMap((branch, index) => {
    const last = index === branches.length - 1;
    const below = indent === undefined ? '' : indent + (last ? '   ' : '│  ');
    const fewer = Math.max(Math.ceil(most / (shown.length > 2 ? 4 : 1)), 2);
    return [{ lead: leadOf(last), name: branch.name, branch }, ...rowsOf(branch.children, fewer, stale, below)];
  });
  return rest.length > 0 ? [...rows, { lead: leadOf(true), name: `… ${describeRest(rest, stale)}` }] : rows;
}

function tree({ tops, stale, now }: Forest, all: boolean): string[] {
  const size = tops.reduce((sum, top) => sum + top.size, 0);
  const rows = rowsOf(tops, all || size <= screenful ? Infinity : 8, stale);
  const longest = rows.reduce(
    (most, { lead, name, branch }) => Math.max(most, branch ? lead.length + name.length : 0),
    4,
  );
  const room = Math.min(longest, width() - besideName);
  const line = ({ lead, name, branch }: Row): string => {
    if (!branch) return paint(lead + name, 'dim');
    const fits = Math.max(room - lead.length, 5);
    const cut = name.length > fits ? `${name.slice(0, fits >> 1)}…${name.slice((fits >> 1) + 1 - fits)}` : name;
    const state = paint(branch.state, colourOf[branch.level]);
    const times = columns(bar(branch, now), relative(branch.notAfter, now), relative(branch.renewal, now), state);
    return (
      paint(lead, 'dim') +
      paint(cut.padEnd(room - lead.length), branch.children.length > 0 ? 'bold' : undefined) +
      times
    );
  };
  const heading = 'NAME'.padEnd(room) + columns('LIFETIME'.padEnd(barWidth), 'EXPIRES', 'RENEWS', 'STATE');
  return [paint(heading, 'dim'), ...rows.map(line)];
}

function section(notices: Notice[], all: boolean): string[] {
  const shown = all ? notices : notices.slice(0, mostNotices);
  const lines = shown.flatMap((notice) => [
    ...wrap(`${firstFew(notice.names)}: ${notice.reason}`).map((line) => paint(line, colourOf[notice.level])),
    ...wrap(notice.message, '  '),
  ]);
  return shown.length < notices.length ? [...lines, `And ${notices.length - shown.length} more.`] : lines;
}

/** The lines are safe to write as they are. */
export function statusText(forest: Forest, all: boolean): string[] {
  const [problems, rotations] = [false, true].map((rotating) =>
    section(
      forest.notices.filter(({ level }) => (level === 'rotating') === rotating),
      all,
    ),
  );
  const rows = forest.tops.length > 0 ? tree(forest, all) : [];
  const hints = [
    ...(problems?.length ? ['"perennial explain NAME" finds the cause.'] : []),
    ...([...rows, ...(problems ?? [])].some((row) => row.startsWith('And ') || row.includes('… '))
      ? ['--all shows every one.']
      : []),
  ];
  const signers = forest.signers.flatMap((signer) => wrap(describeSigner(signer)));
  const parts = [problems ?? [], rows, signers, rotations ?? [], wrap([forest.summary, ...hints].join(' '))];
  return parts.filter((part) => part.length > 0).flatMap((part, index) => (index > 0 ? ['', ...part] : part));
}
