"""What a fit produces: plain, immutable records that know no estimator."""
