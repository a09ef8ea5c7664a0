"""FastAPI, for uvicorn. The path names the fault.

Under /thread it is run on a thread, and under /later on one after the answer.
"""
from fastapi import BackgroundTasks, FastAPI

import faults

application = FastAPI()


@application.get("/thread/{name}")
def show_on_thread(name):
    faults.run(name)


@application.get("/later/{name}")
async def show_first(name, tasks: BackgroundTasks):
    tasks.add_task(faults.run, name)


@application.get("/{name}")
async def show(name):
    faults.run(name)
