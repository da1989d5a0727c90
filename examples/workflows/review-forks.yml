# Reviews every pull request, those from forks too. This job holds secrets, so it must never check out, build or run
# the pull request's code. Ensemble reads that code as data and needs no checkout.
# On a public repository, an Actions policy must allow pull_request_target, or GitHub does not run it.
name: Review

on: pull_request_target

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: ensemble-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    # Give the environment review-forks required reviewers, so that a stranger's push spends nothing unasked.
    environment: ${{ github.event.pull_request.head.repo.full_name == github.repository && 'review' || 'review-forks' }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: OWNER/ensemble@v0.1.0
        with:
          budget: "2"
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
