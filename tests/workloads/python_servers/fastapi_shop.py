"""FastAPI, for uvicorn. The path names the fault, and under /thread it is run on a thread."""
from fastapi import FastAPI

import faults

application = FastAPI()


@application.get("/thread/{name}")
def show_on_thread(name):
    faults.run(name)


@application.get("/{name}")
async def show(name):
    faults.run(name)
