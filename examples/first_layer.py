"""Start a neural network's first layer from small linear models. Any framework can do the same."""

from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor

from awe_automl import SubmodelFeatures

X, y = load_diabetes(return_X_y=True)
X, X_test, y, y_test = train_test_split(X, (y - y.mean()) / y.std(), random_state=0)
layer = SubmodelFeatures(num_out=16, n_select=3).fit(X, y)
X, X_test = ((rows - layer.mean_) / layer.scale_ for rows in (X, X_test))

for pretrained in (False, True):
    network = MLPRegressor(
        hidden_layer_sizes=(layer.mask_.shape[1],), activation="tanh", batch_size=32, random_state=0
    )
    network.partial_fit(X, y)  # creates the weights
    if pretrained:
        network.coefs_[0][:] = layer.dense_weights_
    for _ in range(20):
        network.partial_fit(X, y)
        if pretrained:
            network.coefs_[0] *= layer.mask_  # keeps the layer sparse
    print(
        f"{'pretrained' if pretrained else 'random'} first layer: R² "
        f"{network.score(X_test, y_test):.2f}"
    )
