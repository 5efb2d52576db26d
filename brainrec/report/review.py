def review_panels(a):
    return []


def review_tables(a):
    return []
