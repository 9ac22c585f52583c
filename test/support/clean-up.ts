import { afterAll } from 'vitest';
import { cleanUp } from './processes.ts';

// Vitest ends a worker without its exit handlers.
afterAll(cleanUp);
