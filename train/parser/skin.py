"""Divide the one label "skin" into face, neck, arms, hands, legs and feet, by MediaPipe's pose and face models."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from recatvton_core.imaging.regions import Region
from recatvton_core.masking.shapes import hull
from recatvton_core.parsing.parts import Part

from .labels import SOME_SKIN

Points = NDArray[np.float64]  # [..., 2]: x and y in pixels

# MediaPipe's numbers for the left side. The right side's are one higher.
_EAR, _SHOULDER, _ELBOW, _WRIST, _LITTLE_FINGER, _INDEX_FINGER = 7, 11, 13, 15, 17, 19
_HIP, _KNEE, _ANKLE, _HEEL, _TOE = 23, 25, 27, 29, 31
_JOINED = ({Part.ARMS, Part.HANDS}, {Part.LEGS, Part.FEET}, {Part.SKIN, Part.ARMS})
_FACE_CROP = 256


class Skeleton:
    """One person's joints, and the outline of their face if it could be found."""

    def __init__(self, joints: Points, face: Points | None) -> None:
        self.joints, self.face = joints, face
        self.neck, self.hips = (joints[left : left + 2].mean(axis=0) for left in (_SHOULDER, _HIP))
        self.head = joints[_EAR : _EAR + 2].mean(axis=0)
        self.torso = float(np.linalg.norm(self.neck - self.hips))

    def divide(self, skin: Region) -> NDArray[np.uint8]:
        """A label for each pixel of `skin`: that of the nearest bone, unless another could lie in front of it."""
        pixels = np.argwhere(skin)[:, ::-1].astype(float)
        parts, distances = [], []
        for part, start, end, radius in self._bones():
            parts.append(part)
            distances.append(_distance_to_segment(pixels, start, end) / (radius * self.torso))
        nearest, least = np.array(parts)[np.argmin(distances, axis=0)], np.min(distances, axis=0)
        labels = np.where(least < 2.5, nearest, SOME_SKIN)
        for part, distance in zip(parts, distances, strict=True):
            rivals = [other for other in parts if other != part and {other, part} not in _JOINED]
            labels[np.isin(nearest, rivals) & (distance < np.maximum(1, 1.2 * least))] = SOME_SKIN

        on_head = (nearest == Part.SKIN) & (np.linalg.norm(pixels - self.head, axis=1) < 0.45 * self.torso)
        if self.face is None:
            labels[on_head] = SOME_SKIN
        else:
            labels[on_head & self._face_region(skin.shape)[skin]] = Part.FACE
        return labels.astype(np.uint8)

    def _face_region(self, shape: tuple[int, ...]) -> Region:
        """The face's outline, stretched to take in the ears and a bald head."""
        assert self.face is not None
        up = self.head - self.neck
        up *= 0.3 * self.torso / np.linalg.norm(up)
        ears = self.head + 1.35 * (self.joints[_EAR : _EAR + 2] - self.head)
        points = np.concatenate([self.face, ears, ears + up]).round().astype(int)
        region = np.zeros(shape, bool)
        region[points[:, 1].clip(0, shape[0] - 1), points[:, 0].clip(0, shape[1] - 1)] = True
        return hull(region)

    def _bones(self) -> list[tuple[Part, Points, Points, float]]:
        """Each bone's part, its ends, and the flesh's radius in torso lengths."""
        bones = [(Part.SKIN, self.head, self.neck, 0.2), (Part.SKIN, self.neck, self.hips, 0.24)]
        for side in (0, 1):
            at = self.joints[side:]
            knuckles = (at[_LITTLE_FINGER] + at[_INDEX_FINGER]) / 2
            bones += [
                (Part.ARMS, at[_SHOULDER], at[_ELBOW], 0.1),
                (Part.ARMS, at[_ELBOW], at[_WRIST] + 0.1 * (at[_ELBOW] - at[_WRIST]), 0.09),
                (Part.HANDS, at[_WRIST] + 0.2 * (knuckles - at[_WRIST]), 2 * knuckles - at[_WRIST], 0.09),
                (Part.LEGS, at[_HIP] + 0.25 * (at[_KNEE] - at[_HIP]), at[_KNEE], 0.15),
                (Part.LEGS, at[_KNEE], at[_ANKLE] + 0.1 * (at[_KNEE] - at[_ANKLE]), 0.12),
                (Part.FEET, at[_HEEL], at[_TOE], 0.12),
            ]
        return bones


class SkeletonFinder:
    """MediaPipe's pose and face models."""

    def __init__(self) -> None:
        from mediapipe import solutions

        self._pose = solutions.pose.Pose(static_image_mode=True)
        self._face = solutions.face_mesh.FaceMesh(static_image_mode=True, min_detection_confidence=0.3)

    def __call__(self, photo: Image.Image) -> Skeleton | None:
        found = self._pose.process(np.asarray(photo)).pose_landmarks
        if found is None:
            return None
        body = Skeleton(_points(found) * photo.size, None)
        # The face model wants a close-up.
        side = round(body.torso) + 2
        left, top = (round(centre - side / 2) for centre in body.head)
        close_up = photo.crop((left, top, left + side, top + side)).resize((_FACE_CROP, _FACE_CROP))
        faces = self._face.process(np.asarray(close_up)).multi_face_landmarks
        return Skeleton(body.joints, _points(faces[0]) * side + (left, top)) if faces else body


def _points(found: Any) -> Points:
    return np.array([(mark.x, mark.y) for mark in found.landmark])


def _distance_to_segment(points: Points, start: Points, end: Points) -> NDArray[np.float64]:
    along = end - start
    share = ((points - start) @ along / max(float(along @ along), 1e-6)).clip(0, 1)
    return np.linalg.norm(points - start - share[:, None] * along, axis=1)
