/** Keeps every copy of every Secret that the operator writes, and holds each new one to the guarantee. */
import { iso, minute } from '../../src/api/time.ts';
import { keyOf } from '../../src/runtime/store.ts';
import { decodeFiles } from '../support/manifests.ts';
import { verify } from '../support/x509.ts';
import { Verifier } from './verifier.ts';

/** A process that follows ca.crt takes this long to reload it. */
const reloadTime = 10 * minute;
/** Time for the operator to get through faults after a start. */
export const recoveryTime = 20 * minute;

const pemOf = (certs) => certs.map(({ pem }) => pem).join('');

export class Judge {
  violations = [];
  counts = { copies: 0, pairs: 0, rotations: 0 };
  /** When the operator was last able to begin catching up. */
  upSince = 0;
  #verifier = new Verifier();
  #copies = [];
  #latest = new Map();
  /** From each root to its line. A deleted or compromised root ends a line, and the guarantee holds within one. */
  #lines = new Map();
  #sample = [];

  /** `members` maps the key of each Secret to what the scenario knows of it. */
  constructor(members, clock, random) {
    Object.assign(this, { members, clock, random });
  }

  written(secret, verb) {
    const key = keyOf(secret.metadata);
    const member = this.members.get(key);
    const files = decodeFiles(secret);
    const last = this.#latest.get(key);
    if (last && ['tls.crt', 'ca.crt'].every((file) => last.files[file] === files[file])) return;
    const [chain, trust] = [this.#verifier.read(files['tls.crt']), this.#verifier.read(files['ca.crt'])];
    const now = this.clock.now();
    // A write of metadata alone can carry someone else's damage along.
    if (!member || chain.length === 0 || trust.length === 0) return;
    const copy = { key, member, files, chain, trust, written: now, end: chain[0].end, replaced: Infinity };
    const reissued = last?.chain[0] !== chain[0];
    if (last) last.replaced = now;
    this.#latest.set(key, copy);
    this.#copies = this.#copies.filter(({ end }) => now < end);
    this.counts.copies++;

    if (chain.length > 8 && !member.family.mayOverflow) this.#fail(`${key} has a chain of ${chain.length}`);
    if (last && reissued) this.checkAlive(key, last);
    // Expiry outranks the limit on chains.
    if (member.role === 'root' && reissued && last && last.end - now <= (last.end - last.chain[0].start) / 10)
      member.family.mayOverflow = true;
    const hurried = member.hurried || !last || now >= last.end;
    if (member.role === 'root') this.#rootWritten(copy, verb, secret, reissued, hurried);
    else if (member.role === 'self-signed') this.#selfSignedWritten(copy, reissued && !hurried);
    else if (member.family.swapped) this.#swappedWritten(copy, last, reissued && !hurried);
    else this.#belowWritten(copy);

    this.#copies.push(copy);
  }

  /** Nothing stays expired while the operator is up. */
  checkAlive(key, copy = this.#latest.get(key)) {
    const member = this.members.get(key);
    if (!copy || member.leftAlone) return;
    const upSince = Math.max(this.upSince, member.tendedSince ?? 0);
    if (this.clock.now() > Math.max(copy.end, upSince + recoveryTime))
      this.#fail(`${key} has been expired since ${iso(copy.end)}`);
  }

  /** Once the operator has settled, no Secret may trust a root of a line that has ended. */
  checkLines() {
    for (const [key, { member, trust, end }] of this.#latest) {
      if (member.gone || member.paused || this.clock.now() >= end || !member.family.line) continue;
      if (trust.some((root) => this.#lines.get(root) !== member.family.line))
        this.#fail(`${key} still trusts a root that was given up`);
    }
  }

  /** Puts a few of the verdicts to the real OpenSSL. */
  crossExamine() {
    for (const { sender, receiver, at, accepted } of this.#sample) {
      const verdict = verify(pemOf(sender.chain), pemOf(receiver.trust), { at });
      if ((verdict === 'OK') !== accepted)
        this.#fail(`OpenSSL disagrees about ${sender.key} under ${receiver.key}: ${verdict}`);
    }
  }

  #rootWritten(copy, verb, secret, reissued, hurried) {
    const { family } = copy.member;
    const { purge } = JSON.parse(secret.metadata.annotations['perennial.dev/record']);
    const newLine = verb === 'create' || purge !== family.purge;
    if (newLine) Object.assign(family, { line: {}, purge });
    for (const root of newLine ? [copy.chain[0]] : copy.trust)
      if (!this.#lines.has(root)) this.#lines.set(root, family.line);
    if (!reissued || newLine) return;
    this.counts.rotations++;
    if (hurried) return;
    // Staging serves whoever follows ca.crt, and gets no help from a cross certificate.
    const followers = this.#recent().filter(({ member }) => member === copy.member);
    const holders = [...this.#latest.values()].filter(
      ({ member, end }) => member.family === family && !member.gone && !member.leftAlone && copy.written < end,
    );
    for (const other of [...followers, ...holders]) {
      if (this.#lineOf(other) === family.line && !other.trust.includes(copy.chain[0]))
        this.#fail(`${copy.key} was promoted before ${other.key} trusted it`);
    }
  }

  #belowWritten(copy) {
    const line = this.#lineOf(copy);
    if (!line) return this.#fail(`${copy.key} does not verify under its own ca.crt`);
    for (const other of this.#copies) {
      if (other.member.role === 'root' || this.#lineOf(other) !== line) continue;
      this.#accepts(other, copy);
      this.#accepts(copy, other);
    }
  }

  #selfSignedWritten(copy, staged) {
    for (const other of this.#copies)
      if (other.member === copy.member && other.written > copy.member.forgotAt) this.#accepts(copy, other);
    if (staged) for (const other of this.#recent()) if (other.member === copy.member) this.#accepts(other, copy);
  }

  #swappedWritten(copy, last, staged) {
    const { family } = copy.member;
    const related = this.#copies.filter(({ member }) => member.family === family);
    const anchor = this.#verifier.anchor(copy.chain, copy.trust, copy.written);
    const moved = staged && anchor !== this.#verifier.anchor(last.chain, last.trust, last.written);
    for (const other of related) {
      this.#accepts(copy, other);
      if (moved && other.replaced > copy.written && !other.member.gone && !other.member.leftAlone)
        this.#accepts(other, copy);
    }
  }

  #recent() {
    return this.#copies.filter(({ replaced }) => replaced > this.clock.now() - reloadTime);
  }

  #lineOf(copy) {
    return (copy.line ??= this.#lines.get(this.#verifier.anchor(copy.chain, copy.trust, copy.written)));
  }

  /** Now, and in the last second that both copies live. */
  #accepts(receiver, sender) {
    const now = this.clock.now();
    for (const at of [now, Math.max(now, Math.min(receiver.end, sender.end) - 1000)]) {
      const accepted = this.#verifier.anchor(sender.chain, receiver.trust, at) !== undefined;
      const pair = { sender, receiver, at, accepted };
      if (this.random.chance(3 / ++this.counts.pairs) || !accepted) this.#sample[this.counts.pairs % 3] = pair;
      if (!accepted)
        this.#fail(
          `${receiver.key} as written at ${iso(receiver.written)} refuses ${sender.key} as written at ${iso(sender.written)}, at ${iso(at)}`,
        );
    }
  }

  #fail(message) {
    this.violations.push(`${iso(this.clock.now())} ${message}`);
  }
}
