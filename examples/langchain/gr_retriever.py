"""A LangChain retriever that asks a running `gr serve`."""

import json
import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from pydantic import SecretStr


class GrRetriever(BaseRetriever):
    """Gives a Document for each passage. Its metadata is the corpus's, with the hit's own fields on top."""

    url: str = "http://127.0.0.1:8470"
    token: SecretStr | None = None
    k: int = 4
    where: tuple[str, ...] = ()
    per_document: bool = False
    timeout: float = 60.0

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        body = {"query": query, "k": self.k, "where": self.where, "per_document": self.per_document}
        headers = {"Content-Type": "application/json"}
        request = Request(f"{self.url.rstrip('/')}/search", json.dumps(body).encode(), headers)
        if self.token:
            request.add_unredirected_header("Authorization", f"Bearer {self.token.get_secret_value()}")
        try:
            with urlopen(request, timeout=self.timeout) as reply:
                hits = json.load(reply)["hits"]
        except HTTPError as refusal:
            raise RuntimeError(f"gr answered {refusal.code}: {refusal.read().decode(errors='replace')}") from refusal
        own_fields = ("doc_id", "title", "score", "misses")
        return [
            Document(page_content=hit["text"], metadata=hit["metadata"] | {field: hit[field] for field in own_fields})
            for hit in hits
        ]


if __name__ == "__main__":
    for document in GrRetriever().invoke(" ".join(sys.argv[1:])):
        print(repr(document))
