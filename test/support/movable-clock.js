// With "node --import ./movable-clock.js?FILE", the clock is off by the milliseconds in that file, whenever it is read.
import { readFileSync } from 'node:fs';

const file = decodeURIComponent(new URL(import.meta.url).search.slice(1));
const { now } = Date;

Date.now = () => now() + Number(readFileSync(file, 'utf8'));
