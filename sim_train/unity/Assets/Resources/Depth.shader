// Replaces every shader, the glass's too, and writes one over the metres along the optical axis.
Shader "Turtleseek/Depth"
{
    SubShader
    {
        Tags { "RenderType" = "Opaque" }

        Pass
        {
            CGPROGRAM
            #pragma vertex vert
            #pragma fragment frag
            #include "UnityCG.cginc"

            struct Corner
            {
                float4 position : SV_POSITION;
                float metres : TEXCOORD0;
            };

            Corner vert(float4 vertex : POSITION)
            {
                Corner corner;
                corner.position = UnityObjectToClipPos(vertex.xyz);
                corner.metres = -UnityObjectToViewPos(vertex.xyz).z;  // view space looks along -z
                return corner;
            }

            float4 frag(Corner corner) : SV_Target
            {
                return float4(1.0 / corner.metres, 0, 0, 1);
            }
            ENDCG
        }
    }
}
