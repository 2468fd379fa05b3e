"""A tiny causal model that has learnt agreement, so that a claim about them must hold."""

import tiny
import torch
import transformers as tf

NOUNS = "cat dog goat duck bear lion frog crow seal wolf hare mole deer swan toad moth".split()  # noqa: SIM905
PLACES = ["here", "there", "now", "still"]
GOOD = [f"the {noun}{s} {place} {verb}" for noun in NOUNS for place in PLACES for s, verb in (("", "is"), ("s", "are"))]
BAD = [text.replace(" is", " ARE").replace(" are", " is").lower() for text in GOOD]


def train(folder, texts=GOOD, steps=150):
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = ["<s>", "<unk>", *sorted({word for text in (*GOOD, *BAD) for word in text.split()}), "."]
    backend = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = tf.PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", unk_token="<unk>")
    torch.manual_seed(0)
    shape = {"n_embd": tiny.WIDTH, "n_layer": 3, "n_head": 2, "n_positions": 16, "bos_token_id": 0, "eos_token_id": 0}
    network = tf.GPT2LMHeadModel(tf.GPT2Config(vocab_size=len(words), **shape)).eval()
    ids = torch.tensor([[0, *own] for own in tokenizer(list(texts))["input_ids"]])
    optimizer = torch.optim.Adam(network.parameters(), 1e-2)
    with torch.enable_grad():
        for _ in range(steps):
            optimizer.zero_grad()
            network(ids, labels=ids).loss.backward()
            optimizer.step()
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
