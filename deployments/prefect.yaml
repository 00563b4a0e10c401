# Register with `flarepipe deploy`, which also creates the pools and queues named here.
name: flarepipe
prefect-version: 3.10.0

# Workers have flarepipe installed, so there is no code to pull.
pull: []

definitions:
  live: &live
    name: flarepipe-cpu
    work_queue_name: live
  bulk: &bulk
    name: flarepipe-cpu
    work_queue_name: bulk

deployments:
  # The limits of these three keep runs that were missed, or are held up, from piling up. They
  # leave room beside a run whose worker has died.
  - name: flarepipe
    description: Check SWPC's latest flare, report a big one, and restart a lost daily run.
    entrypoint: flarepipe.flows.watching.watch
    work_pool: *live
    schedules:
      - cron: "2-59/5 * * * *"
        timezone: UTC
    concurrency_limit:
      limit: 2
      collision_strategy: CANCEL_NEW

  - name: flarepipe
    description: Fetch, forecast and publish for the scheduled time.
    entrypoint: flarepipe.flows.live.update
    work_pool: *live
    schedules:
      - cron: "0 1-23 * * *"
        timezone: UTC
    concurrency_limit:
      limit: 2
      collision_strategy: CANCEL_NEW

  # Started by the watch's event, through an automation that `flarepipe deploy` creates.
  - name: after-flare
    description: Fetch, forecast and publish for the big flares that the watch has seen.
    entrypoint: flarepipe.flows.live.update
    parameters:
      after_flare: true
    work_pool: *live
    concurrency_limit:
      limit: 2
      collision_strategy: CANCEL_NEW

  - name: flarepipe
    description: Fetch what an update would, without a forecast, and restart a lost daily run.
    entrypoint: flarepipe.flows.live.ingest
    work_pool: *live
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW

  # No limit: a run that hangs or dies must not hold up the next day's.
  - name: flarepipe
    description: Fetch, forecast for the scheduled time, verify and publish.
    entrypoint: flarepipe.flows.live.daily
    work_pool: *live
    schedules:
      - cron: "0 0 * * *"
        timezone: UTC

  - name: flarepipe
    description: Fetch a past period, month by month.
    entrypoint: flarepipe.flows.history.backfill
    work_pool: *bulk

  - name: flarepipe
    description: Build or update the labelled windows.
    entrypoint: flarepipe.flows.history.dataset
    work_pool: *bulk

  - name: flarepipe
    description: Fetch the past year's definitive records and flares, and update the dataset.
    entrypoint: flarepipe.flows.history.refresh
    work_pool: *bulk
    schedules:
      - cron: "0 2 * * 0"
        timezone: UTC

  - name: flarepipe
    description: Train a model, and put it in service if it passes the gate.
    entrypoint: flarepipe.flows.retraining.retrain
    parameters:
      require_gpu: true
    work_pool:
      name: flarepipe-gpu
    schedules:
      - cron: "0 6 * * 0"
        timezone: UTC
