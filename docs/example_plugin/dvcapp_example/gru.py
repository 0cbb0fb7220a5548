"""A captioning network whose GRU layers each attend to the video, with PAM after the attention."""

from torch import nn

from dvcapp.api import PostAttention


class GruLayer(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.gru = nn.GRU(config.width, config.width, batch_first=True)
        self.attention = nn.MultiheadAttention(config.width, config.heads, batch_first=True)
        self.post_attention = PostAttention(config.post_attention, config.width)
        self.norm = nn.LayerNorm(config.width)

    def forward(self, hidden, rows, mask):
        y, _ = self.gru(hidden)
        x, weights = self.attention(
            y, rows, rows, key_padding_mask=~mask, average_attn_weights=False
        )
        pam = self.post_attention(x, y, keys=rows, key_mask=mask, attention_weights=lambda: weights)
        return self.norm(y + pam.z), pam


class GruCaptioner(nn.Module):
    def __init__(self, config, vocabulary_size):
        super().__init__()
        self.video = nn.Linear(config.visual_width, config.width)
        self.words = nn.Embedding(vocabulary_size, config.width)
        self.layers = nn.ModuleList(GruLayer(config) for _ in range(config.layers))
        self.layer_names = [f"decoder.{depth}.visual" for depth in range(config.layers)]
        self.head = nn.Linear(config.width, vocabulary_size)

    def post_attention_modules(self):
        layers = zip(self.layer_names, self.layers, strict=True)
        return {name: layer.post_attention for name, layer in layers}

    def encode(self, features, masks):
        return {"rows": self.video(features["visual"]), "mask": masks["visual"]}

    def decode(self, video, token_ids, token_mask):
        hidden = self.words(token_ids)
        pam_by_layer = {}
        for name, layer in zip(self.layer_names, self.layers, strict=True):
            hidden, pam_by_layer[name] = layer(hidden, video["rows"], video["mask"])
        return self.head(hidden), pam_by_layer
