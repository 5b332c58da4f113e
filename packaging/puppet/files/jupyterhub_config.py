# Shows slurm-tfe's message for a job on the page where its owner waits, and in the failure of the spawn.
#
# JupyterHub reads this file beside a jupyterhub_config.json, and the JSON wins, so a subclass could not
# be chosen here. It extends batchspawner's SlurmSpawner in place, and so every spawner built on that.
import asyncio
import re

from batchspawner import BatchSpawnerBase, SlurmSpawner, format_template

# The rest of a job's AdminComment belongs to the site.
OUR_PART = re.compile(r';"slurm-tfe: ([^"]*)"|slurm-tfe: ([^"\n]*?);;')


async def read_message(spawner):
    prefix = format_template(spawner.exec_prefix, **spawner.get_req_subvars())
    try:
        comment = await spawner.run_command(f"{prefix} squeue -h -t all -j {int(spawner.job_id)} -O admin_comment:")
    except (OSError, RuntimeError, ValueError):
        return None  # the hub's own words will do
    found = OUR_PART.search(comment)
    return found and (found[1] or found[2])


async def progress(spawner):
    shown = None
    async for event in BatchSpawnerBase.progress(spawner):
        if spawner.state_ispending():
            event["message"] = await read_message(spawner) or event["message"]
        if event != shown:
            yield event
            shown = event
        await asyncio.sleep(2)  # a whole class may be asking slurmctld


async def submit_batch_script(spawner):
    spawner.submitted_job = await BatchSpawnerBase.submit_batch_script(spawner)
    return spawner.submitted_job


async def start(spawner):
    spawner.submitted_job = ""
    try:
        # The hub's own timeout has no message, so this one comes just before it.
        return await asyncio.wait_for(BatchSpawnerBase.start(spawner), spawner.start_timeout - 5)
    except Exception as error:
        spawner.job_id = spawner.submitted_job  # batchspawner forgets a job that has ended
        if message := await read_message(spawner):
            failure = str(error) or "Your server did not start in time."
            error.jupyterhub_message = f'{failure} The last message was: "{message}".'
        raise


SlurmSpawner.progress = progress
SlurmSpawner.submit_batch_script = submit_batch_script
SlurmSpawner.start = start
