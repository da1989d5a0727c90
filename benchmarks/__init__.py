"""Speed, scale and matching benchmarks. docs/reference/performance.md describes the first two."""
