using System;
using System.IO;

namespace Turtleseek
{
    public struct Triple
    {
        public float X, Y, Z;

        public Triple(float x, float y, float z) { X = x; Y = y; Z = z; }

        public static Triple operator +(Triple a, Triple b) => new Triple(a.X + b.X, a.Y + b.Y, a.Z + b.Z);
        public static Triple operator -(Triple a, Triple b) => new Triple(a.X - b.X, a.Y - b.Y, a.Z - b.Z);
        public static Triple operator *(Triple a, float scale) => new Triple(a.X * scale, a.Y * scale, a.Z * scale);

        public float Dot(Triple b) => X * b.X + Y * b.Y + Z * b.Z;
        public Triple Cross(Triple b) => new Triple(Y * b.Z - Z * b.Y, Z * b.X - X * b.Z, X * b.Y - Y * b.X);
        public Triple Unit() => this * (float)(1 / Math.Sqrt(Dot(this) + 1e-30));
    }

    /// <summary>From the simulator's axes (x forward, y left, z up) to Unity's (x right, y up, z forward).</summary>
    public static class Axes
    {
        public static Triple Point(float x, float y, float z) => new Triple(-y, z, x);

        public static Triple ReadPoint(BinaryReader from) =>
            Point(from.ReadSingle(), from.ReadSingle(), from.ReadSingle());

        public static float Degrees(double radians) => (float)(radians * 180 / Math.PI);

        /// <summary>The simulator's yaw turns left, and Unity's turns right.</summary>
        public static float YawDegrees(double yawRadians) => -Degrees(yawRadians);
    }
}
