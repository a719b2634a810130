Hmm=read_lexicon=None
def find_hmm(m): return None
