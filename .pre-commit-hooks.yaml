- id: ensemble-review
  name: Ensemble review
  description: Review the staged change with several language models.
  entry: ensemble review --staged
  language: python
  pass_filenames: false
  always_run: true  # also for a commit that only deletes files
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
