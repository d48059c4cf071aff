from prober.study.values import answer_key, comparable, is_right

__all__ = ["answer_key", "comparable", "is_right"]
