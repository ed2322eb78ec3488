"""Score a Spark frame. Needs the `spark` extra, and this package on the workers."""

import os
import sys
import tempfile

import mlflow
from pyspark.sql import SparkSession
from sklearn.datasets import load_iris

import awe_automl

os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
X, y = load_iris(return_X_y=True, as_frame=True)
with (
    tempfile.TemporaryDirectory() as folder,
    SparkSession.builder.master("local[1]").getOrCreate() as spark,
):
    awe_automl.mlflow.save_model(awe_automl.AWEClassifier().fit(X, y), folder)
    # Without the array type, Spark would keep only the first class's probability.
    probabilities = mlflow.pyfunc.spark_udf(
        spark, folder, "array<double>", params={"output": "probabilities"}
    )
    spark.createDataFrame(X).withColumn("probabilities", probabilities()).show(3)
