"""Installs awe_automl from the checkout that holds this project, since it is on no index.

MLflow installs from a temporary folder of links, so a relative path would not find the checkout.
"""

from pathlib import Path

from setuptools import setup

checkout = Path(__file__).resolve().parents[2]
setup(
    name="awe-automl-project", packages=[], install_requires=[f"awe-automl @ {checkout.as_uri()}"]
)
