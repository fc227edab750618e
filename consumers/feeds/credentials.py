"""Finds the API server and who we are to it: in a kubeconfig, or in the pod's service account."""

import os
from pathlib import Path

import yaml
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException, load_incluster_config, load_kube_config


class CannotFeed(Exception):
    """Waiting will not help. The message is one line and holds no secret."""


class Credentials:
    """From the file given, else $KUBECONFIG, else the pod's service account, else ~/.kube/config."""

    def __init__(self, kubeconfig: Path | None = None, context: str | None = None) -> None:
        self._files = str(kubeconfig) if kubeconfig else os.environ.get("KUBECONFIG")
        if not self._files and (context or not os.environ.get("KUBERNETES_SERVICE_HOST")):
            self._files = os.path.expanduser("~/.kube/config")
        self._context = context
        self.configuration = Configuration()
        self.configuration.host = ""  # Not the library's default, localhost.

    async def load(self) -> None:
        """Call it again for a fresh token."""
        if self._files:
            await self._load_files(self._files)
            return
        try:
            load_incluster_config(self.configuration)
        except (ConfigException, OSError) as error:
            raise CannotFeed(f"cannot use the pod's service account: {error} Mount it, or give --kubeconfig") from None

    async def _load_files(self, files: str) -> None:
        if not any(os.path.exists(os.path.expanduser(file)) for file in files.split(os.pathsep)):  # noqa: ASYNC240
            raise CannotFeed(f"there is no kubeconfig at {files}; give one with --kubeconfig")
        try:
            loader = await load_kube_config(files, self._context, self.configuration, persist_config=False)
        except Exception as error:  # The library checks little, so a malformed file can raise anything.
            raise CannotFeed(f"cannot use the kubeconfig {files}: {_without_secrets(error)}") from None
        if not str(self.configuration.host).startswith(("https://", "http://")):
            raise CannotFeed(
                f"cannot use the kubeconfig {files}: its cluster needs a `server` such as https://HOST:PORT"
            )
        # Otherwise `kubectl config use-context` would turn a running feed to another cluster.
        self._context = (loader.current_context or {}).get("name")


def _without_secrets(error: Exception) -> str:
    """The parser quotes the faulty line and the library the faulty entry, either of which may hold a token."""
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"it is not valid YAML at line {error.problem_mark.line + 1}"
    if isinstance(error, UnicodeError):
        return "it is not UTF-8 text"
    if isinstance(error, ConfigException | OSError):
        return str(error).partition("/{")[0].partition("\n")[0]
    return "it does not have the form of a kubeconfig"
