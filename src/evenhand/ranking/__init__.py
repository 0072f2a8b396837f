"""Fairness for recommenders: creators' exposure, users' quality, and re-ranking to balance them."""

from evenhand.ranking.auditing import RankingAudit, audit
from evenhand.ranking.online import Reranker
from evenhand.ranking.reranking import Reranking, rerank

__all__ = ["RankingAudit", "Reranker", "Reranking", "audit", "rerank"]
