/** Keeps every copy of every Secret that the operator writes, and holds each new one to the guarantee. */
import { iso, minute } from '../../src/api/time.ts';
import { keyOf } from '../../src/runtime/store.ts';
import { decodeFiles } from '../support/manifests.ts';
import { verify } from '../support/x509.ts';
import { Rules } from './rules.ts';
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
  /** Set while the operator's clock is wrong, and while some of its writes are refused or changed. */
  clockIsWrong = false;
  hindered = false;
  verifier = new Verifier();
  rules = new Rules(this);
  #copies = [];
  #latest = new Map();
  /** From the key of a root to that of the root which Perennial rotated it from. Only along these is there a cross certificate. */
  #parents = new Map();
  #givenUp = new Set();
  #givenUpRoots = new Set();
  #purges = new Set([undefined]);
  #sample = [];

  /** `members` maps the key of each Secret to what the scenario knows of it. */
  constructor(members, world, random) {
    Object.assign(this, { members, world, clock: world.clock, random });
  }

  written(kind, before, sent, altered) {
    const key = keyOf((sent ?? before).metadata);
    const member = this.members.get(key);
    const read = (object) => (kind === 'Secret' ? decodeFiles(object) : (object?.data ?? {}));
    const [was, files] = [read(before), read(sent)];
    if (member?.role === 'root' && sent) this.#notePurge(member.family, sent, files);
    if (member) this.rules.check(key, member, was, sent && files, this.#givenUp);
    if (!member || !sent || ['tls.crt', 'ca.crt'].every((file) => was[file] === files[file])) return;
    const [chain, trust] = [this.verifier.read(files['tls.crt']), this.verifier.read(files['ca.crt'])];
    const now = this.clock.now();
    if (member.role === 'trust') return this.#acceptsOlder({ key, member, trust, written: now, end: Infinity });
    const last = this.#latest.get(key);
    const copy = { key, member, chain, trust, written: now, end: chain[0].end, replaced: Infinity };
    // A new issuer remembers nothing, so its first leaf has only the roots that were in the copy, damaged or not.
    if (!member.wasIssued) copy.unknown = member.belowCopy?.lacked.slice();
    member.wasIssued = true;
    const anchor = this.verifier.anchor(chain, trust, now);
    copy.anchor = anchor?.key;
    const reissued = last?.chain[0] !== chain[0];
    if (last) last.replaced = now;
    this.#latest.set(key, copy);
    this.#copies = this.#copies.filter(({ end }) => now < end);
    this.counts.copies++;
    if (member.role === 'root') this.#noteRoot(copy, was);
    // One that cannot be reissued loses a compromised root all the same.
    const isCutOff =
      !copy.anchor &&
      was['tls.crt'] === files['tls.crt'] &&
      this.verifier.read(was['ca.crt']).some((root) => this.#givenUp.has(root.key));
    // While a CA under such a root waits for its reissue, it is the anchor of those below, which have to be refused later.
    const isLeftOver = this.#isUnderGivenUp(anchor);
    if (altered || isCutOff || isLeftOver || this.clockIsWrong) return this.touched(key);

    if (chain.length > 8 && !member.family.mayOverflow) this.fail(`${key} has a chain of ${chain.length}`);
    if (last && reissued) this.checkAlive(key, last);
    // Expiry outranks the limit on chains, and any wait.
    if (member.role === 'root' && reissued && last && last.end - now <= (last.end - last.chain[0].start) / 10)
      member.family.mayOverflow = true;
    const hurried = member.hurried || this.hindered || !last || now >= last.end - 2 * recoveryTime;
    if (member.role === 'root') this.#rootWritten(copy, last, reissued && !hurried);
    else if (member.role === 'self-signed') this.#selfSignedWritten(copy, reissued && !hurried);
    else this.#belowWritten(copy, !hurried && last.anchor !== copy.anchor);
    this.#copies.push(copy);
  }

  /** Someone else has written the Secret, or deleted it. */
  touched(key) {
    if (this.#latest.has(key)) this.#latest.get(key).replaced = this.clock.now();
    this.#latest.delete(key);
  }

  /** A root's Secret has lost its cross certificates, or holds a root from the past. No copy from before has to accept that one. */
  rootReplaced(files) {
    this.#parents.delete(this.verifier.read(files['tls.crt'])[0]?.key);
  }

  /** Gives a function that forgets all that came after this moment, as a store does that is restored to it. */
  backUp() {
    const [copies, parents, givenUp] = [[...this.#copies], new Map(this.#parents), new Set(this.#givenUp)];
    return () => {
      [this.#copies, this.#parents, this.#givenUp] = [[...copies], new Map(parents), new Set(givenUp)];
      for (const copy of copies) copy.replaced = -Infinity;
      this.#latest.clear();
      this.upSince = this.clock.now();
    };
  }

  /** Nothing stays expired while the operator is up. */
  checkAlive(key, copy = this.#latest.get(key)) {
    const member = this.members.get(key);
    if (!copy || member.leftAlone || this.hindered) return;
    const upSince = Math.max(this.upSince, member.tendedSince ?? 0);
    if (this.clock.now() > Math.max(copy.end, upSince + recoveryTime))
      this.fail(`${key} has been expired since ${iso(copy.end)}`);
  }

  /** Once the operator has settled, what is in the store is valid, trusts all that it must, and nothing that was given up. */
  checkSettled() {
    const now = this.clock.now();
    for (const [key, member] of this.members) {
      if (member.gone || member.leftAlone) continue;
      const files =
        member.kind === 'ConfigMap' ? (this.world.get(member.kind, key)?.data ?? {}) : this.world.files(key);
      const [chain, trust] = [this.verifier.read(files['tls.crt']), this.verifier.read(files['ca.crt'])];
      if (trust.some((root) => this.#givenUp.has(root.key))) this.fail(`${key} still trusts a root that was given up`);
      if (trust.some((cert) => this.#isUnderGivenUp(cert)))
        this.fail(`${key} still trusts a CA under a root that was given up`);
      if (member.role !== 'trust' && !this.verifier.anchor(chain, trust, now) && !member.family.mayOverflow)
        this.fail(`${key} does not verify under its own ca.crt`);
      if (member.role !== 'self-signed')
        this.#acceptsOlder({ key, member, trust, written: now, end: chain[0]?.end ?? Infinity });
    }
  }

  /** Puts a few of the verdicts to the real OpenSSL. */
  crossExamine(most) {
    for (const { sender, receiver, at, accepted } of this.#sample.filter(Boolean).slice(0, most)) {
      const verdict = verify(pemOf(sender.chain), pemOf(receiver.trust), { at });
      if ((verdict === 'OK') !== accepted)
        this.fail(`OpenSSL disagrees about ${sender.key} under ${receiver.key}: ${verdict}`);
    }
  }

  #notePurge(family, secret, files) {
    const { purge } = JSON.parse(secret.metadata.annotations?.['perennial.dev/record'] ?? '{}');
    if (this.#purges.has(purge)) return;
    this.#purges.add(purge);
    if (!family.declaredCompromised) this.fail('every root was given up, and nobody had asked for that');
    for (const { key } of family.trusted ?? []) this.#givenUp.add(key);
    for (const root of family.trusted ?? []) this.#givenUpRoots.add(root);
    family.purgedFor = this.verifier.read(files['tls.crt'])[0].key;
    this.#copies = this.#copies.filter(({ member }) => member.family !== family);
  }

  #isUnderGivenUp(cert) {
    const isAbove = (root) => this.#givenUp.has(root.key) && root.key !== cert.key && this.verifier.signed(root, cert);
    return cert !== undefined && [...this.#givenUpRoots].some(isAbove);
  }

  #noteRoot({ member: { family }, chain: [root], trust }, was) {
    const [before] = this.verifier.read(was['tls.crt']);
    family.trusted = trust;
    if (!before || before === root || family.purgedFor === root.key || this.#givenUp.has(before.key)) return;
    this.counts.rotations++;
    family.promotedAt = this.clock.now();
    if (before.key !== root.key) this.#parents.set(root.key, before.key);
  }

  #descends(key, from) {
    const seen = new Set();
    for (let one = key; one && !seen.has(one); one = this.#parents.get(one)) seen.add(one);
    return seen.has(from);
  }

  #rootWritten(copy, last, staged) {
    const { family } = copy.member;
    this.#acceptsOlder(copy);
    if (!staged || family.purgedFor === copy.anchor) return;
    // Staging serves whoever follows ca.crt, and gets no help from a cross certificate.
    const followers = this.#recent().filter(({ member }) => member === copy.member);
    // Nothing says that a copy of the root's Secret is kept current, so Promote does not wait for what lies below one.
    const awaited = this.#holders(copy).filter(({ member }) => !member.belowCopy);
    for (const other of [...followers, ...awaited]) {
      if (other !== copy && other.trust.includes(last.chain[0]) && !other.trust.includes(copy.chain[0]))
        this.fail(`${copy.key} was promoted before ${other.key} trusted it`);
    }
  }

  #belowWritten(copy, moved) {
    if (!copy.anchor) return this.fail(`${copy.key} does not verify under its own ca.crt`);
    if (this.#givenUp.has(copy.anchor)) return;
    this.#acceptsOlder(copy);
    for (const other of this.#related(copy)) if (this.#descends(copy.anchor, other.anchor)) this.#accepts(other, copy);
    // A root with no cross certificate has to be everywhere before it is used.
    if (moved && copy.member.family.purgedFor !== copy.anchor)
      for (const other of this.#holders(copy))
        if (other.anchor && !this.#givenUp.has(other.anchor)) this.#accepts(other, copy);
  }

  /** No root goes while something that it signed lives, whatever has happened to its Secret. */
  #acceptsOlder(copy) {
    const now = this.clock.now();
    const isLate = copy.trust.some((root) => this.#givenUp.has(root.key));
    // Trust travels one hop at a time, so what was signed a moment ago may be news.
    const isKnown = (other) => other.written < now - recoveryTime || copy.trust.some(({ key }) => key === other.anchor);
    for (const other of this.#related(copy).filter(({ anchor }) => !copy.unknown?.includes(anchor)))
      if (!isLate && !this.clockIsWrong && isKnown(other)) this.#accepts(copy, other);
  }

  #selfSignedWritten(copy, staged) {
    for (const other of this.#copies)
      if (other.member === copy.member && other.written > copy.member.forgotAt) this.#accepts(copy, other);
    if (staged) for (const other of this.#recent()) if (other.member === copy.member) this.#accepts(other, copy);
  }

  /** The unexpired copies below the same root Certificate, or the same brought CA. */
  #related({ member: { family } }) {
    const now = this.clock.now();
    return this.#copies.filter(
      ({ member, anchor, end }) =>
        member.family === family && member.role !== 'root' && now < end && !this.#givenUp.has(anchor),
    );
  }

  #holders({ member: { family }, written }) {
    return [...this.#latest.values()].filter(
      ({ member, end }) =>
        member.family === family && !member.gone && !member.leftAlone && !member.hurried && written < end,
    );
  }

  #recent() {
    return this.#copies.filter(({ replaced }) => replaced > this.clock.now() - reloadTime);
  }

  /** Now, and in the last second that both copies live. */
  #accepts(receiver, sender) {
    const now = this.clock.now();
    for (const at of [now, Math.max(now, Math.min(receiver.end, sender.end) - 1000)]) {
      const accepted = this.verifier.anchor(sender.chain, receiver.trust, at) !== undefined;
      const pair = { sender, receiver, at, accepted };
      if (this.random.chance(3 / ++this.counts.pairs) || !accepted) this.#sample[this.counts.pairs % 3] = pair;
      if (!accepted)
        this.fail(
          `${receiver.key} as written at ${iso(receiver.written)} refuses ${sender.key} as written at ${iso(sender.written)}, at ${iso(at)}`,
        );
    }
  }

  fail(message) {
    this.violations.push(`${iso(this.clock.now())} ${message}`);
  }
}
