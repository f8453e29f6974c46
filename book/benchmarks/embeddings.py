"""Embeddings of texts and pictures by pretrained networks. Needs torch and transformers.

They are kept in the user's cache folder, so each is computed once.
"""

import numpy as np
from joblib import Memory
from platformdirs import user_cache_path
from skimage import color, transform
from sklearn.utils import gen_batches

MOST_TOKENS = 128
PICTURE_SHAPE = (112, 112)
# The statistics of ImageNet, which the picture networks expect.
MEAN, SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
cached = Memory(user_cache_path("svm2k") / "benchmarks", verbose=0).cache


@cached
def embed_texts(texts, name):
    """The mean of the tokens' vectors, at unit length, as sentence-transformers gives it."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).eval()
    sums = []
    for batch in gen_batches(len(texts), 32):
        tokens = tokenizer(
            texts[batch], padding=True, truncation=True, max_length=MOST_TOKENS, return_tensors="pt"
        )
        with torch.no_grad():
            vectors = network(**tokens).last_hidden_state
        sums.append((vectors * tokens["attention_mask"][:, :, None]).sum(dim=1))
    return torch.nn.functional.normalize(torch.cat(sums)).numpy()


@cached
def embed_pictures(grey_pictures, name):
    """The network's pooled output. The pictures have values from 0 to 1."""
    import torch
    from transformers import AutoModel

    network, outputs = AutoModel.from_pretrained(name).eval(), []
    for batch in gen_batches(len(grey_pictures), 32):
        resized = [transform.resize(picture, PICTURE_SHAPE) for picture in grey_pictures[batch]]
        pixels = (color.gray2rgb(np.array(resized)) - MEAN) / SPREAD
        with torch.no_grad():
            output = network(torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2))
        outputs.append(output.pooler_output.flatten(1))
    return torch.cat(outputs).numpy()
