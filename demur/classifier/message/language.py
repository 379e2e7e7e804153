"""Whether a text is English that the model can read."""

from collections.abc import Container

from demur.classifier.message.lexicon import VERBS, word_set

# The commonest words of requests in other languages that use the Latin alphabet. None is English.
_FOREIGN = word_set("""
    _foreign el la los las un una que por para con del al es esta este como favor puedes y en se lo
    de le les des du une est et pour dans avec pas je tu vous ce cette sur peux il mon qui moi
    der das den dem und ist nicht ein eine einen ich bitte mit zu auf kannst wie warum mir alle
    os um uma em nao voce isso ao na di che non sono gli della questo puoi cosa perche nel
    het een van niet ik dat voor deze och att det som inte jag nie jest czy jak sie prosze
    yang dan ini itu tolong saya tidak untuk ke dari bir bu ve icin hai karo ko kya mein nahi
    """)
_PASTED = word_set("_code _log _quote _url _path _name _num _item _danger . , ?")


def is_readable(words: list[str], vocabulary: Container[str]) -> bool:
    said = [word for word in words if word not in _PASTED]
    foreign = sum(word in _FOREIGN for word in said)
    known = sum((word in vocabulary or word in VERBS) and word not in _FOREIGN for word in said)
    # English jargon turns up in every language, so one foreign word weighs as much as two of it.
    return known > 2 * foreign and 3 * known >= len(said)
