# Reviews pull requests from the repository's own branches. For forks, see review-forks.yml.
name: Review

on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: ensemble-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    # GitHub gives the runs of a fork's pull request no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - id: ensemble
        uses: OWNER/ensemble@v0.1.0
        with:
          budget: "2"
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}

      - if: ${{ !cancelled() && steps.ensemble.outputs.html }}
        uses: actions/upload-artifact@v7
        with:
          name: review
          path: ${{ steps.ensemble.outputs.html }}
