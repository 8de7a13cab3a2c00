"""The recommendation routes, called on a snapshot with the body that a client would send."""

from shelfwise.services import recommendations as service


def recommend(snapshot, read=(), **body):
    """`read` lists book ids, or maps them to ratings."""
    ratings = read if isinstance(read, dict) else dict.fromkeys(read)
    history = [{"book_id": book_id, "rating": rating} for book_id, rating in ratings.items()]
    return service.recommend(snapshot, service.RecommendRequest(history=history, **body))


def similar(snapshot, book_id, **body):
    return service.similar(snapshot, service.SimilarRequest(book_id=book_id, **body))


def rerank(snapshot, book_ids, **body):
    return service.rerank(snapshot, service.RerankRequest(book_ids=book_ids, **body))


def audience(snapshot, book_id, n=100):
    answer = service.audience(snapshot, service.AudienceRequest(book_id=book_id, n=n))
    return [reader["reader_id"] for reader in answer["readers"]]


def search(snapshot, q, n=10):
    return ids(service.search(snapshot, service.SearchRequest(q=q, n=n)))


def ids(answer):
    return [item["book_id"] for item in answer["items"]]
