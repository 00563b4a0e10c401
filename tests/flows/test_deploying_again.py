from datetime import timedelta

import pytest
import yaml
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule

from flarepipe.flows.deploy import GPU_POOL, deploy
from flarepipe.settings import Settings


@pytest.fixture
def daily(store, prefect):
    """The daily deployment's id."""
    deploy(store, Settings())
    return prefect.read_deployment_by_name("daily/flarepipe").id


def at_hour(hour):
    return CronSchedule(cron=f"0 {hour} * * *", timezone="UTC")


def schedules(client):
    return {
        entry.id: (entry.schedule, entry.active, entry.parameters)
        for deployment in client.read_deployments()
        for entry in deployment.schedules
    }


def test_added_and_edited_schedules_are_kept_and_what_is_paused_stays_so(store, prefect, daily):
    (ours,) = prefect.read_deployment_schedules(daily)
    prefect.update_deployment_schedule(daily, ours.id, active=False, schedule=at_hour(1))
    prefect.create_deployment_schedules(daily, [(at_hour(12), True)])
    dataset = prefect.read_deployment_by_name("dataset/flarepipe").id
    weekly = IntervalSchedule(interval=timedelta(days=7))
    added = DeploymentScheduleCreate(schedule=weekly, slug="mine", parameters={"name": "paper"})
    prefect.create_deployment_schedules(dataset, [added])
    paused = prefect.read_automations()[0]
    before = schedules(prefect)

    prefect.pause_deployment(dataset)
    prefect.pause_automation(paused.id)
    prefect.request("PATCH", f"/work_pools/{GPU_POOL}", json={"is_paused": True})
    try:
        deploy(store, Settings())
        assert schedules(prefect) == before and len(before) == 7
        assert prefect.read_deployment(dataset).paused
        assert prefect.read_work_pool(GPU_POOL).is_paused
        assert [a.id for a in prefect.read_automations() if not a.enabled] == [paused.id]
    finally:
        prefect.resume_automation(paused.id)
        prefect.request("PATCH", f"/work_pools/{GPU_POOL}", json={"is_paused": False})


def test_schedules_registered_without_slugs_are_not_doubled(store, prefect, daily):
    (ours,) = prefect.read_deployment_schedules(daily)
    prefect.delete_deployment_schedule(daily, ours.id)
    prefect.create_deployment_schedules(daily, [(at_hour(0), False), (at_hour(12), True)])
    before = schedules(prefect)
    deploy(store, Settings())
    assert schedules(prefect) == before


def test_a_changed_entry_replaces_its_schedule_and_a_deleted_schedule_returns(
    store, prefect, daily, monkeypatch
):
    (ours,) = prefect.read_deployment_schedules(daily)
    prefect.update_deployment_schedule(daily, ours.id, active=False)
    watch = prefect.read_deployment_by_name("watch/flarepipe")
    prefect.delete_deployment_schedule(watch.id, watch.schedules[0].id)
    load = yaml.safe_load
    monkeypatch.setattr(yaml, "safe_load", lambda text: load(text.replace('"0 0 *', '"0 3 *')))
    deploy(store, Settings())
    (changed,) = prefect.read_deployment_schedules(daily)
    assert (changed.schedule, changed.active) == (at_hour(3), False)
    (returned,) = prefect.read_deployment_schedules(watch.id)
    assert (returned.schedule.cron, returned.active) == ("2-59/5 * * * *", True)
