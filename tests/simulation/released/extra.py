def blocks(results):
    return ["HOOK RAN"]
