import { defineConfig } from 'vitest/config';

// Benchmarks that ran side by side would share the card.
export default defineConfig({ test: { fileParallelism: false } });
