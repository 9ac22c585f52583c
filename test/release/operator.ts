/** Drives host.js. Loading the library takes longer than most tests do, so a process that stopped cleanly is used again. */
import { fork } from 'node:child_process';
import { join } from 'node:path';

export const clockFlags = (now) => ['--import', `${new URL('set-clock.js', import.meta.url)}?${now}`];

const spare = [];

export class Host {
  #child = fork(join(import.meta.dirname, 'host.js'), { execArgv: clockFlags(0) });
  #busy = false;

  static async take() {
    const host = spare.pop() ?? (await new Host().#loaded());
    host.#child.ref();
    host.#child.channel.ref();
    return host;
  }

  /** A spare one ends with this process, as its channel closes. */
  release() {
    if (this.#busy) return void this.#child.kill('SIGKILL');
    this.#child.unref();
    this.#child.channel.unref();
    spare.push(this);
  }

  /** Whether it has died, or has not answered yet. */
  get busy() {
    return this.#busy;
  }

  /** Resolves when the process has nothing left to do. */
  tell(...message) {
    this.#child.send(message);
    return this.#reply();
  }

  #loaded() {
    return this.#reply().then(() => this);
  }

  #reply() {
    this.#busy = true;
    return new Promise((resolve, reject) => {
      const fail = (code) => reject(new Error(`The operator's process ended with ${code}.`));
      this.#child.once('exit', fail).once('message', (reply) => {
        this.#child.off('exit', fail);
        this.#busy = false;
        resolve(reply);
      });
    });
  }
}
