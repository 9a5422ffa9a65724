"""One PostgreSQL, server and browser for each process of the suite, and a project for each test."""

import itertools

import pytest
from support.browser import Browser
from support.dashboard import Postgres, Server

numbers = itertools.count()


@pytest.fixture(scope="session")
def postgres():
    started = Postgres()
    yield started
    started.close()


@pytest.fixture(scope="session")
def server(postgres):
    with Server("--database", postgres.create("shared")) as started:
        yield started


@pytest.fixture(scope="package")
def browser():
    started = Browser()
    yield started
    started.driver.quit()


@pytest.fixture
def new_project(server):
    return lambda: server.project(f"project-{next(numbers)}")


@pytest.fixture
def project(new_project):
    return new_project()


@pytest.fixture
def database(postgres):
    """The name of an empty one."""
    name = f"database_{next(numbers)}"
    postgres.create(name)
    return name
